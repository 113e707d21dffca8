"""A recipe per agent. Its `prepare` writes the configuration, and returns argv and environment."""

from tests.rig.agents import claude, codex, gemini, opencode, pi

RECIPES = {"claude": claude, "codex": codex, "pi": pi, "gemini": gemini, "opencode": opencode}
PROVIDERS = tuple(RECIPES)
