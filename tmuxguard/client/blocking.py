"""The library without coroutines: each method is its namesake in `guard.py`, run to its end."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Self

from tmuxguard.client.guard import AsyncAgent, AsyncGuard, AsyncTurn, StrPath
from tmuxguard.client.transport import Blocking, finish
from tmuxguard.core.reports import AgentInfo


def _wrapping[**P, T, U](
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]], wrap: Callable[[T], U]
) -> Callable[Concatenate[Any, P], U]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> U:
        return wrap(finish(method(self._inner, *args, **kwargs)))

    return call


def _blocking[**P, T](
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    return _wrapping(method, lambda result: result)


def _iterating[**P, T](
    method: Callable[Concatenate[Any, P], AsyncGenerator[T]],
) -> Callable[Concatenate[Any, P], Generator[T]]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T]:
        items = method(self._inner, *args, **kwargs)
        try:
            while True:
                yield finish(items.__anext__())
        except StopAsyncIteration:
            return
        finally:
            finish(items.aclose())

    return call


class Turn:
    def __init__(self, inner: AsyncTurn) -> None:
        self._inner, self.id, self.queued = inner, inner.id, inner.queued

    wait = _blocking(AsyncTurn.wait)
    refresh = _blocking(AsyncTurn.refresh)
    cancel = _blocking(AsyncTurn.cancel)
    withdraw = _blocking(AsyncTurn.withdraw)
    forget = _blocking(AsyncTurn.forget)


class Agent:
    __doc__ = AsyncAgent.__doc__

    def __init__(self, inner: AsyncAgent) -> None:
        self._inner, self.name, self.pane = inner, inner.name, inner.pane

    @property
    def info(self) -> AgentInfo:
        return self._inner.info

    refresh = _blocking(AsyncAgent.refresh)
    send = _wrapping(AsyncAgent.send, Turn)
    answer = _blocking(AsyncAgent.answer)
    interrupt = _blocking(AsyncAgent.interrupt)
    peek = _blocking(AsyncAgent.peek)
    screens = _iterating(AsyncAgent.screens)
    stop = _blocking(AsyncAgent.stop)


class Guard:
    __doc__ = AsyncGuard.__doc__

    def __init__(
        self,
        socket_path: StrPath | None = None,
        *,
        socket_name: str | None = None,
        home: StrPath | None = None,
        host: str | None = None,
        remote_program: str | None = None,
    ) -> None:
        self._inner = AsyncGuard(
            socket_path,
            socket_name=socket_name,
            home=home,
            host=host,
            remote_program=remote_program,
            transport=Blocking(),
        )
        self.host, self.channel = host, self._inner.channel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    call = _blocking(AsyncGuard.call)
    stream = _iterating(AsyncGuard.stream)
    agents = _blocking(AsyncGuard.agents)
    watch = _iterating(AsyncGuard.watch)
    branches = _iterating(AsyncGuard.branches)
    agent = _wrapping(AsyncGuard.agent, Agent)
    start = _wrapping(AsyncGuard.start, Agent)
    send = _wrapping(AsyncGuard.send, Turn)
    run = _wrapping(AsyncGuard.run, Turn)
    turn = _wrapping(AsyncGuard.turn, Turn)
    wait_any = _blocking(AsyncGuard.wait_any)
    events = _iterating(AsyncGuard.events)
    event_records = _iterating(AsyncGuard.event_records)
    log = _blocking(AsyncGuard.log)
    explain = _blocking(AsyncGuard.explain)
    daemon_status = _blocking(AsyncGuard.daemon_status)
    stop_daemon = _blocking(AsyncGuard.stop_daemon)
