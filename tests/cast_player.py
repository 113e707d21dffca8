"""`cast_player.py CAST LOG`: play an agent's raw output, and log when each marker passes.

It starts at a key, and rests before each prompt for longer than the screen alone needs to settle.
"""

import json
import os
import sys
import time
import tty
from pathlib import Path

REST = 2.5

cast, log = map(Path, sys.argv[1:])
tty.setraw(0)
os.read(0, 1)
last = 0.0
for moment, kind, data in map(json.loads, cast.read_text().split("\n")[1:-1]):
    time.sleep(max(0, moment - last))
    last = moment
    if kind == "o":
        sys.stdout.buffer.write(data.encode())
        sys.stdout.buffer.flush()
    elif kind == "m":
        time.sleep(REST * (data == "submit"))
        with log.open("a") as file:
            print(json.dumps([data, time.time()]), file=file)
time.sleep(REST)
log.with_suffix(".over").touch()
time.sleep(600)
