"""A turn's lifecycle, and the rules that judge it. No I/O; time is an argument."""
