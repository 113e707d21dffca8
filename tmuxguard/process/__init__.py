"""Processes: their identity, the keeper that holds a tree together, the shutdown ladder."""
