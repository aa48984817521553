import io
import os
import sys

from optimizer.action.steps import main

# The runner reads the two streams apart, and could obey a line on one before it is told on the
# other to stop.
os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
for stream in (sys.stdout, sys.stderr):
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
sys.exit(main(sys.argv[1]))
