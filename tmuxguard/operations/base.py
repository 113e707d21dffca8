"""What a declaration is: a class whose fields are the arguments, and whose base names the result.

It is no real dataclass, and its annotations stay unevaluated until `forms.py` reads them. Making
two dozen dataclasses, or importing msgspec, would each add a fifth to a short command's time.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform, get_args

from tmuxguard.core.codec import Json, decode


class Effect(Enum):
    """What an operation can do to an agent, and so what a failure leaves in doubt."""

    NONE = auto()
    FOLLOWS = auto()
    """Nothing, but the turn that it follows may have been typed."""
    REPEATABLE = auto()
    """It types, launches or kills. Asking twice does that once."""
    ONCE = auto()
    """The same, but it must not be asked again when its answer is lost."""

    @property
    def acts(self) -> bool:
        return self in (Effect.REPEATABLE, Effect.ONCE)


class About(NamedTuple):
    """The keywords of a declaration, after its name on the socket."""

    name: str
    effect: Effect = Effect.NONE
    route: str | None = None
    """Its HTTP method and path."""
    tool: str | None = None
    """Its name among the MCP tools."""
    wire: frozendict[str, str] = frozendict()
    """The arguments that have another name on the socket."""


class Encoded(NamedTuple):
    """Items of a stream that are JSON already."""

    items: Iterable[str]


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Declared[R]:
    about: ClassVar[About]
    result: ClassVar[Any]
    defaults: ClassVar[frozendict[str, Any]] = frozendict()

    def __init_subclass__(cls, **about: Any) -> None:
        super().__init_subclass__()
        own = {name: value for name, value in vars(cls).items() if not name.startswith("_")}
        cls.defaults |= {
            name: v for name, v in own.items() if not hasattr(v, "__get__")
        }  # no methods
        for base in vars(cls).get("__orig_bases__", ()):
            cls.result = get_args(base)[0]
        if about:
            cls.about = About(**about)

    def __init__(self, **given: Any) -> None:
        vars(self).update(self.defaults | given)
        vars(self).update(self.cleaned())

    def cleaned(self) -> Json:
        """Refuse what a type cannot rule out, and give the arguments that are to change."""
        return {}

    def but(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def on_the_wire(self) -> Json:
        return {self.about.wire.get(name, name): value for name, value in vars(self).items()}

    def decode(self, data: Any) -> R:
        result: R = decode(self.result, data)
        return result

    def resumed(self, last: Any, seconds: float) -> Self:
        """What to ask after a reconnection, given the last item and the time spent so far."""
        return self

    def doubt(self) -> str:
        """What to tell a user when it is unknown how far it got."""
        return f"`{self.about.name}` may have taken effect: see `tmuxguard ls`"


class Handler(NamedTuple):
    kind: type[Declared[Any]]
    perform: Callable[[Any, Any], Any]


class Operation[R](Declared[R]):
    """It gives one result."""

    @classmethod
    def handler[C](cls, perform: Callable[[C, Self], Awaitable[R]]) -> Handler:
        return Handler(cls, perform)


class Stream[R](Declared[R]):
    """It gives any number of items."""

    @classmethod
    def handler[C](cls, perform: Callable[[C, Self], AsyncGenerator[R | Encoded]]) -> Handler:
        return Handler(cls, perform)
