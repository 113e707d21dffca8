"""Queries that come together share a tmux client, and each still gets its own answer."""

import asyncio

from tmuxguard.tmux.link import TmuxError
from tmuxguard.tmux.pipe_link import PipeLink


class CountingLink(PipeLink):
    clients = 0

    async def run(self, commands):
        self.clients += 1
        return await super().run(commands)


def ask_together(tmux, folder, queries):
    tmux.open("cat")
    link = CountingLink(tmux.socket, folder)

    async def ask():
        return await asyncio.gather(*map(link.query, queries), return_exceptions=True)

    return asyncio.run(ask()), link.clients


def test_queries_that_come_together_share_a_client(tmux, tmp_path):
    queries = [f"display -p {n} ; capture-pane -p -t %0" for n in range(50)]
    answers, clients = ask_together(tmux, tmp_path, queries)
    assert answers == [[str(n), *[""] * 30] for n in range(50)]
    assert clients == 2


def test_a_query_that_fails_takes_no_other_with_it(tmux, tmp_path):
    queries = ["display -p a", "display -p b", "capture-pane -p -t %99", "display -p c"]
    (a, b, failed, c), _ = ask_together(tmux, tmp_path, queries)
    assert (a, b, c) == (["a"], ["b"], ["c"])
    assert isinstance(failed, TmuxError)
