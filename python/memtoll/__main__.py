"""`python -m memtoll` is the memtoll command, also where that is not on PATH."""

import os
import signal
import sys

from memtoll._command import Error, program

if __name__ == "__main__":
    try:
        path = program()
    except Error as error:
        print(f"memtoll: {error}", file=sys.stderr)
        sys.exit(2)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(path, [str(path), *sys.argv[1:]])
