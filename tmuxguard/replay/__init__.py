"""Judges what was saved of a pane, with no tmux and no agent."""
