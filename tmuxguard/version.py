"""What this program says of itself."""

VERSION = "0.1.0"
SUMMARY = "Send follow-ups to coding agents that live in tmux, and get exactly one true completion."
