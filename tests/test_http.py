"""`tmuxguard serve`, as a process, in front of the demo agent in real tmux."""

import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from threading import Barrier

import httpx
import jsonschema
import psutil
import pytest

from tests.rig import eventually
from tmuxguard.core.text import MAX_PROMPT_BYTES
from tmuxguard.http.gate import MAX_BODY_BYTES
from tmuxguard.http.token import find_token
from tmuxguard.instance import Instance

TOKEN = "made-up-token"


class Served(httpx.Client):
    def __init__(self, process):
        self.process = process
        url, headers = process.stdout.readline().strip(), {"Authorization": f"Bearer {TOKEN}"}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False)

    def queue(self, agent, text, **more):
        response = self.post("/api/send", json={"agent": agent, "text": text, **more})
        assert response.status_code == 202, response.text
        return response.json()["turn"]

    def wait(self, turn, **params):
        return self.get(f"/api/turns/{turn}/wait", params=params).json()

    def begin(self, line, *headers):
        """A connection on which only the head of a request has been sent."""
        connection = socket.create_connection((self.base_url.host, self.base_url.port), timeout=60)
        head = [f"{line} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {TOKEN}", *headers]
        connection.sendall("\r\n".join([*head, "", ""]).encode())
        return connection

    def daemon_connections(self):
        return len(psutil.Process(self.process.pid).net_connections("unix"))

    def end(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=30)[1]


@contextmanager
def serving(cli):
    with cli.spawn("serve", "--port", "0") as process:
        try:
            with Served(process) as client:
                yield client
        finally:
            process.kill()


@pytest.fixture
def api(cli):
    cli.env["TMUXGUARD_TOKEN"] = TOKEN
    with serving(cli) as client:
        yield client
        said = client.end()
        assert said.splitlines() == ["tmuxguard: the bearer token is in $TMUXGUARD_TOKEN"]


def events_of(response):
    fields = {}
    for line in response.iter_lines():
        if line and not line.startswith(":"):
            name, _, fields[name] = line.partition(": ")
        elif fields:
            yield fields
            fields = {}


def test_the_listing_is_that_of_ls(api, cli, guard, tmux):
    guard.start("demo").send("say naïve").wait()
    tmux.adopt()
    assert len(api.get("/api/sessions/active").json()) == 2
    eventually(lambda: api.get("/api/sessions/active").text + "\n" == cli("ls", "--json")[1])


def test_a_turn_is_sent_waited_on_and_looked_up(api, cli, demo_agent):
    turn = api.queue("demo", "say hello", idempotency_key="k")
    end = api.wait(turn)
    assert (end["status"], end["reply"]) == ("completed", "hello")
    assert end == json.loads(cli("wait", "--json", turn)[1])
    assert api.get(f"/api/turns/{turn}").json()["completion"] == end
    assert api.queue("demo", "say hello", idempotency_key="k") == turn
    assert api.wait(api.queue("demo", "fail no luck"))["error"] == "no luck"


def test_an_agent_is_named_in_every_way(api, tmux):
    agent = tmux.adopt(None, "-s", "work")
    for name in (agent.pane, agent.name, "work:0.0", agent.info.id):
        api.queue(name, f"say {name}")
        assert api.wait(name.replace("%", "%25"))["reply"] == name


def test_a_dialog_is_returned_and_answered(api, demo_agent):
    turn = api.queue("demo", "ask make")
    dialog = api.wait(turn)["dialog"]
    assert dialog["options"] == ["Yes", "No"]
    assert api.wait(turn, through_dialogs=True, timeout=0.1)["type"] == "pending"
    stale = api.post("/api/answer", json={"agent": "demo", "option": 1, "dialog": "d-0"})
    assert (stale.status_code, stale.json()["error"]) == (409, "refused")
    api.post("/api/answer", json={"agent": "demo", "option": 2, "dialog": dialog["id"]})
    assert api.wait(turn)["reply"] == "Declined."


def test_a_usage_limit_ends_a_wait(api, demo_agent):
    failed, held = api.wait(api.queue("demo", "limit 3600")), api.queue("demo", "say later")
    assert (api.wait(held)["type"], api.wait(held)["retry_at"]) == ("limited", failed["retry_at"])
    assert api.wait(held, through_limits=True, timeout=0.1)["type"] == "pending"


def test_turns_are_cancelled_and_interrupted(api, demo_agent):
    running, queued = api.queue("demo", "hang"), api.queue("demo", "say never")
    eventually(lambda: api.get(f"/api/turns/{running}").json()["phase"] == "running")
    late = api.get(f"/api/turns/{running}/wait?timeout=0")
    assert (late.status_code, late.json()) == (202, {"turn": running, "type": "pending"})
    assert api.post(f"/api/turns/{queued}/cancel").json()["status"] == "cancelled"
    assert api.post("/api/interrupt", json={"agent": "demo"}).json()["status"] == "interrupted"
    assert api.post("/api/interrupt", json={"agent": "demo"}).json() is None


def test_the_stream_resumes_from_its_last_id_and_outlives_the_daemon(api, guard, demo_agent):
    demo_agent.send("say one").wait()
    with api.stream("GET", "/api/events") as response:
        seen = list(islice(events_of(response), 2))
    resume = {"Last-Event-ID": seen[-1]["id"]}
    with api.stream("GET", "/api/events?since=0", headers=resume) as response:
        guard.stop_daemon()
        last = demo_agent.send("say two").wait()
        for event in events_of(response):
            seen.append(event)
            if event["id"] == str(last.seq):
                break
    journal = [record for record in guard.event_records() if record["seq"] <= last.seq]
    assert [json.loads(event["data"]) for event in seen] == journal
    assert seen[-1]["event"] == "unified_completion"


def test_a_daemon_that_cannot_serve_is_reported(api, guard):
    guard.channel.instance.journal.write_text("not a database")
    listing = api.get("/api/sessions/active")
    (event,) = events_of(api.get("/api/events"))
    assert "cannot use the journal" in listing.json()["message"]
    assert (event["event"], json.loads(event["data"])) == ("error", listing.json())


def test_every_request_needs_the_token(api, guard, demo_agent):
    paths = [*api.get("/openapi.json").json()["paths"], "/openapi.json", "/docs", "/"]
    del api.headers["Authorization"]
    for given in (b"", b"Bearer", b"Bearer \xff", b"Bearer made-up", f"Basic {TOKEN}".encode()):
        for path in paths:
            for method in ("GET", "POST", "OPTIONS"):
                headers = {b"Authorization": given} if given else {}
                body = {"agent": "demo", "text": "say no"}
                response = api.request(method, path, headers=headers, json=body)
                assert response.status_code == 401, (given, method, path)
                assert response.headers["WWW-Authenticate"] == "Bearer"
    assert guard.log() == []


def test_it_listens_on_loopback_alone(api):
    sockets = psutil.Process(api.process.pid).net_connections("inet")
    assert [one.laddr.ip for one in sockets] == ["127.0.0.1"]


def test_a_token_is_made_private_kept_and_never_printed(cli, guard):
    cli.env.pop("TMUXGUARD_TOKEN", None)
    path, tokens = guard.channel.instance.home / "http-token", set()
    for _ in range(2):
        with serving(cli) as api:
            assert api.get("/openapi.json").status_code == 401
            tokens.add(token := path.read_text().strip())
            assert api.get("/openapi.json", headers={"Authorization": f"Bearer {token}"}).is_success
            assert api.end() == f"tmuxguard: the bearer token is in {path}\n"
    assert (len(tokens), path.stat().st_mode & 0o777) == (1, 0o600)
    path.chmod(0o644)
    assert "open to other users" in cli("serve", "--port", "0")[2]
    assert "must hold a token" in cli("serve", "--port", "0", TMUXGUARD_TOKEN=" ")[2]


def test_servers_that_start_together_agree_on_the_token(tmp_path, monkeypatch):
    monkeypatch.delenv("TMUXGUARD_TOKEN", raising=False)
    together = Barrier(8)

    def start(home):
        together.wait()
        return find_token(Instance(tmp_path / str(home)))

    with ThreadPoolExecutor(8) as pool:
        for home in range(5):
            assert len(set(pool.map(start, [home] * 8))) == 1


BAD_BODIES = [
    (b"", 400, "body"),
    (b"{", 400, "not JSON"),
    (b'"\xff"', 400, "utf-8"),
    (b"[" * 100_000, 400, "not JSON"),
    (b"[]", 400, "body"),
    (b'{"agent": "demo"}', 400, "text"),
    (b'{"agent": "demo", "text": 7}', 400, "text"),
    (b'{"agent": "demo", "text": "x", "txet": 1}', 400, "txet"),
    (b'{"agent": "demo", "text": "x", "ceiling": NaN}', 400, "ceiling"),
    (b'{"agent": "demo", "text": "x", "ceiling": "soon"}', 400, "ceiling"),
    (b'{"agent": "de\\u0000mo", "text": "x"}', 400, "control character"),
    (b'{"agent": "\\ud800", "text": "x"}', 400, "agent"),
    (b'{"agent": "demo", "text": "\\ud800"}', 409, "UTF-8"),
    (b'{"agent": "demo", "text": "\\u001b"}', 409, "U+001B"),
    (b'{"agent": "demo", "text": " "}', 409, "empty"),
    (b'{"agent": "nobody", "text": "x"}', 404, "nobody"),
]


def test_a_bad_request_is_told_its_cause(api, guard, demo_agent):
    for body, status, cause in BAD_BODIES:
        response = api.post("/api/send", content=body)
        assert response.status_code == status, (body[:80], response.text)
        assert cause in response.json()["message"], body[:80]
    assert guard.log() == []
    assert "%25" in api.get("/api/turns/%12").json()["message"]
    assert api.get("/api/turns/t-000000000000/wait").status_code == 404
    assert api.get("/api/turns/demo/wait?timeout=-1").status_code == 400
    assert api.get("/api/events", headers={"Last-Event-ID": "x"}).status_code == 400
    assert api.get("/api/send").json()["error"] == "method_not_allowed"


def test_a_misspelt_timeout_is_not_a_wait_without_end(api, demo_agent):
    assert "timout" in api.wait(api.queue("demo", "hang"), timout=1).get("message", "")


def test_an_oversized_body_is_refused_before_its_end(api):
    with api.begin("POST /api/send", f"Content-Length: {MAX_BODY_BYTES + 1}") as declared:
        assert declared.recv(12) == b"HTTP/1.1 413"
    with api.begin("POST /api/send", "Transfer-Encoding: chunked") as chunked:
        chunked.sendall(b"%x\r\n%s\r\n" % (MAX_BODY_BYTES + 1, b" " * (MAX_BODY_BYTES + 1)))
        assert chunked.recv(12) == b"HTTP/1.1 413"
    for size in (MAX_PROMPT_BYTES + 1, 2 * MAX_BODY_BYTES):
        assert api.post("/api/send", json={"agent": "demo", "text": "x" * size}).status_code == 413


def test_the_longest_prompt_passes_with_every_byte_escaped(api, demo_agent):
    body = b'{"agent": "demo", "text": "%s"}' % (b"\\u0041" * MAX_PROMPT_BYTES)
    turn = api.post("/api/send", content=body).json()["turn"]
    assert len(api.wait(turn)["reply"]) == len("You said: ") + MAX_PROMPT_BYTES


def test_responses_fit_the_openapi_document(api, demo_agent):
    document = api.get("/openapi.json").json()
    assert document["security"] == [{"token": []}]

    def validator(schema):
        return jsonschema.Draft202012Validator({**schema, "components": document["components"]})

    def check(method, path, **options):
        response = api.request(method, path.format(turn="demo"), **options)
        described = document["paths"][path][method]["responses"][str(response.status_code)]
        fits = validator(described["content"]["application/json"]["schema"])
        fits.validate(response.json())
        assert not fits.is_valid({})
        assert not fits.is_valid([{}])

    check("get", "/api/turns/{turn}")
    check("post", "/api/send", json={"agent": "demo", "text": "ask"})
    check("get", "/api/turns/{turn}/wait")
    check("get", "/api/turns/{turn}/wait", params={"timeout": 0, "through_dialogs": True})
    check("get", "/api/sessions/active")
    check("post", "/api/answer", json={"agent": "demo", "option": "yes"})
    check("get", "/api/turns/{turn}/wait")
    check("get", "/api/turns/{turn}")
    check("post", "/api/turns/{turn}/cancel")
    check("post", "/api/interrupt", json={"agent": "demo"})
    for event in events_of(api.get("/api/events?follow=false")):
        validator({"$ref": "#/components/schemas/Event"}).validate(json.loads(event["data"]))


@contextmanager
def open_requests(api):
    """A wait, a stream and half a body, none of which would ever end."""
    api.get("/")  # once it answers, its event loop has its own sockets
    before, turn = api.daemon_connections(), api.queue("demo", "hang")
    with ExitStack() as stack:
        stack.enter_context(api.begin(f"GET /api/turns/{turn}/wait"))
        stack.enter_context(api.begin("GET /api/events"))
        stack.enter_context(api.begin("POST /api/send", "Content-Length: 9"))
        eventually(lambda: api.daemon_connections() == before + 2)
        yield before


def test_a_client_that_vanishes_leaves_nothing_behind(api, guard, demo_agent):
    with open_requests(api) as before:
        pass
    eventually(lambda: api.daemon_connections() == before)
    assert [turn.completion for turn in guard.log()] == [None]


def test_a_reader_that_stalls_holds_up_nobody_and_leaves_no_error(api, demo_agent):
    demo_agent.send("hang")
    for _ in range(12):
        demo_agent.send("x" * MAX_PROMPT_BYTES)
    with api.begin("GET /api/events") as stalled:
        stalled.recv(1)
        assert api.get("/api/events?follow=false").text.count("event: turn_queued") == 13


def test_ctrl_c_ends_it_quietly_with_requests_open(cli, demo_agent):
    cli.env["TMUXGUARD_TOKEN"] = TOKEN
    with serving(cli) as api, open_requests(api):
        assert len(api.end().splitlines()) == 1
        assert api.process.returncode == 130


def test_a_port_in_use_is_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, out, err = cli("serve", "--port", str(taken.getsockname()[1]))
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert "already in use" in err


@pytest.mark.parametrize(("verb", "extra"), [("serve", "[http]"), ("mcp", "[mcp]")])
def test_without_its_extra_a_verb_has_help_and_says_what_to_install(guard, verb, extra):
    program = (
        "import sys; sys.modules.update(starlette=None, uvicorn=None, mcp=None, pydantic=None);"
        "from tmuxguard.cli import main; main()"
    )
    helped, refused = (
        subprocess.run([sys.executable, "-c", program, *args], capture_output=True, text=True)
        for args in ([verb, "--help"], [verb])
    )
    assert f"  tmuxguard {verb}\n" in helped.stdout
    assert (refused.returncode, refused.stdout, len(refused.stderr.splitlines())) == (2, "", 1)
    assert extra in refused.stderr
