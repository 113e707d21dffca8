"""What passes between a client and `tmuxguard relay`, over ssh's standard input and output.

One request is open at a time, and each line from the client ends the one before.

→ {"op": NAME, "args": {...}, "start": BOOL, "socket_name": ..., "socket_path": ..., "home": ...}
← the daemon's replies, or GONE if it goes away before the last
→ PING
← PONG, after which nothing of an earlier request follows
→ CANCEL
← BEAT, at once and then at intervals

Each line from the relay follows a MARK, because login scripts write to the same stream.
"""

MARK = b"\x1etmuxguard "
PING = b"ping\n"
PONG = b"pong\n"
CANCEL = BEAT = b"\n"
GONE = b"{}\n"

BEAT_INTERVAL = 2.0
# Several beats, and long enough for a login over a slow link.
SILENCE = 15.0
