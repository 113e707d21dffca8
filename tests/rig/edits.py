"""How each agent's own tools write a file, since an edit changes its screen as no command does."""

from pathlib import Path

from tests.rig.script import tool

# The arguments with which an agent edits without asking. The others need none.
MAY_EDIT = {"claude": ("--allowedTools", "Write"), "gemini": ("--approval-mode", "auto_edit")}


def edit(provider: str, path: Path, line: str) -> str:
    """The step of a script that makes a new file of one line."""
    content = line + "\n"
    match provider:
        case "claude":
            return tool("Write", file_path=str(path), content=content)
        case "codex":
            patch = f"*** Begin Patch\n*** Add File: {path.name}\n+{content}*** End Patch"
            return tool("exec_command", cmd=f"apply_patch <<'EOF'\n{patch}\nEOF")
        case "pi":
            return tool("write", path=str(path), content=content)
        case "gemini":
            return tool("write_file", file_path=str(path), content=content)
    return tool("write", filePath=str(path), content=content)
