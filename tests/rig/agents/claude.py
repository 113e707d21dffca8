"""Claude Code, configured to open at its composer and talk to the scripted model."""

import json
from collections.abc import Sequence
from pathlib import Path

KEY = "sk-ant-made-up-key-for-the-stand-in-model"
# Only for a subscriber does it treat a usage limit as one.
SUBSCRIBER = {
    "accessToken": "made-up",
    "expiresAt": 4_000_000_000_000,
    "scopes": ["user:inference", "user:profile"],
    "subscriptionType": "max",
}


def prepare(
    home: Path,
    cwd: Path,
    url: str,
    *,
    approvals: bool = False,
    args: Sequence[str] = (),
    subscription: bool = False,
) -> tuple[list[str], dict[str, str]]:
    path = home / ".claude.json"
    state = json.loads(path.read_text()) if path.exists() else {}
    state["hasCompletedOnboarding"] = True
    state["customApiKeyResponses"] = {"approved": [KEY[-20:]], "rejected": []}
    project = state.setdefault("projects", {}).setdefault(str(cwd.resolve()), {})
    project["hasTrustDialogAccepted"] = True
    path.write_text(json.dumps(state))

    # Per project, so that agents with and without approvals can share a home.
    permissions = {"defaultMode": "default", "ask" if approvals else "allow": ["Bash"]}
    (cwd / ".claude").mkdir(exist_ok=True)
    (cwd / ".claude/settings.local.json").write_text(json.dumps({"permissions": permissions}))

    if subscription:
        (home / ".claude").mkdir(exist_ok=True)
        (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": SUBSCRIBER}))
    return ["claude", *args], {
        **({} if subscription else {"ANTHROPIC_API_KEY": KEY}),
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
