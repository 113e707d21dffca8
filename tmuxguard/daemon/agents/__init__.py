"""The agents that the daemon watches: finding, starting, observing, typing to, stopping."""
