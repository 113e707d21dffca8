"""The daemon: its agents, their conversations, the journal, and the operations that it serves."""
