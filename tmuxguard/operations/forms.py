"""Declarations as msgspec sees them: to check the arguments that arrive, and to make schemas."""

from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, ClassVar, get_origin, get_type_hints

import msgspec

from tmuxguard.core.codec import Json
from tmuxguard.core.errors import RefusedError
from tmuxguard.operations import declared
from tmuxguard.operations.base import Declared

type Kind = type[Declared[Any]]
type Fields = dict[str, tuple[Any, Any]]
"""Each argument's type and default, by its name."""

KINDS: tuple[Kind, ...] = tuple(kind for kind in vars(declared).values() if hasattr(kind, "about"))

_CWD = Annotated[str | None, "Where it works. By default, where you started."], None
_LONGEST_CAUSE = 200


class InvalidError(RefusedError):
    """An argument is missing, unknown or of the wrong type."""


def arguments(kind: Kind) -> Fields:
    hints = get_type_hints(kind, include_extras=True).items()
    return {
        name: (hint, kind.defaults.get(name, msgspec.NODEFAULT))
        for name, hint in hints
        if get_origin(hint) is not ClassVar
    }


def public_arguments(kind: Kind, without: Collection[str] = ()) -> Fields:
    """Those that a front's user gives. `build` adds the others."""
    fields = {n: field for n, field in arguments(kind).items() if field[0] is not declared.NewTurn}
    if fields.pop("place", None):
        fields["cwd"] = _CWD
    return {name: field for name, field in fields.items() if name not in without}


def build(kind: Kind, given: Json, place: Callable[[str | None], declared.Place]) -> Any:
    others = {name: value for name, value in given.items() if name != "cwd"}
    return kind(**others, place=place(given["cwd"])) if "cwd" in given else kind(**given)


class Form:
    def __init__(self, name: str, fields: Fields, rename: Mapping[str, str] | None = None) -> None:
        described = [(field, _described(hint), value) for field, (hint, value) in fields.items()]
        self.fields = fields
        self.struct = msgspec.defstruct(
            name, described, kw_only=True, forbid_unknown_fields=True, rename=rename
        )

    def read(self, given: object, what: str, *, strict: bool = True) -> Json:
        """Every argument. Unless `strict`, text may stand for a number or a truth value."""
        try:
            # Not msgspec's own JSON parser, which refuses lone surrogates.
            return msgspec.structs.asdict(msgspec.convert(given, self.struct, strict=strict))
        except msgspec.ValidationError as error:
            raise InvalidError(f"{what}: {str(error)[:_LONGEST_CAUSE]}") from None
        except UnicodeEncodeError as error:
            cause = f"{error.object[:_LONGEST_CAUSE]!a} is not valid UTF-8"
            raise InvalidError(f"{what}: {cause}") from None


def schema(kind: type) -> Json:
    """The JSON Schema of an object, with its properties at the top."""
    definitions = msgspec.json.schema(kind)["$defs"]
    top: Json = definitions.pop(kind.__name__)
    return top | {"$defs": definitions} if definitions else top


def _described(hint: Any) -> Any:
    match getattr(hint, "__metadata__", ()):
        case [str(description)]:
            return Annotated[hint.__origin__, msgspec.Meta(description=description)]
    return hint
