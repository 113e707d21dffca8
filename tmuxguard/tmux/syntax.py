"""tmux's command language. Text goes in as an argument, and stays text."""

_ESCAPES = {code: f"\\{code:03o}" for code in (*range(0x20), 0x7F)}
_ESCAPES |= {ord(character): "\\" + character for character in '"\\$~'}


def command(*arguments: str) -> str:
    return " ".join(f'"{argument.translate(_ESCAPES)}"' for argument in arguments)


def sequence(*commands: str) -> str:
    """Commands that run in order, up to the first that fails."""
    return " ; ".join(commands)


def literal(text: str) -> str:
    """For an argument that tmux expands as a format."""
    return text.replace("#", "##")


def all_of(*conditions: str) -> str:
    """A format that is true if each of these is."""
    first, *rest = conditions
    return f"#{{&&:{first},{all_of(*rest)}}}" if rest else first


def equals(variable: str, value: object) -> str:
    return f"#{{==:#{{{variable}}},{value}}}"
