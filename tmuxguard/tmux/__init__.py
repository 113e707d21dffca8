"""Talking to tmux: control-mode framing, the two links, captures and the guarded paste."""
