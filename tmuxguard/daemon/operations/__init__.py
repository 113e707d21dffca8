"""What clients can ask of the daemon, and the socket on which they ask."""
