"""Guard and AsyncGuard: thin clients of the daemon, with one implementation."""
