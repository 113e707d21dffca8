"""Which process writes which transcript, and the reading of each."""
