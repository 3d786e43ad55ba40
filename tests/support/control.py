"""What the tests of pausing share. A copy's size tells whether it should have been recorded."""

from support.fake import record
from support.product import AGENT

INSIDE, OUTSIDE = "copy bytes=1 count=10", "copy bytes=2 count=10"
SIZES = "SELECT bytes, count(*), count(api) FROM memcpy GROUP BY 1"
PAUSED = {"MEMTOLL_PAUSED": 1}
NVTX = {"NVTX_INJECTION64_PATH": AGENT}
ALL_OFF = "subscribed=0 callbacks=0 records=0"
# Unified-memory counters that have counted nothing stay on.
STOPPED = ALL_OFF.replace("records=0", "records=1")


def play(folder, *lines, env=None, **options):
    return record(folder, "\n".join(lines), env, **options)


def windows(capture):
    """How many copies lie in each."""
    query = "SELECT (SELECT count(*) FROM memcpy m WHERE m.start_ns BETWEEN r.start_ns AND r.end_ns) FROM recording r"
    return [count for (count,) in capture.rows(query)]
