"""The HTTP front: `tmuxguard serve`. It needs the `[http]` extra."""
