"""States, events, the settle rule and the turn machine. No I/O; time is an argument."""
