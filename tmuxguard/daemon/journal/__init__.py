"""What outlasts the daemon: events, turns and agents, in SQLite."""
