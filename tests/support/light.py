"""Makes a light recording from a full one, so that a test can compare the two reports on the very same run."""

import shutil
import sqlite3
from contextlib import closing

from support.product import ROOT

COUNTED = " OR ".join(
    f"o.api GLOB '*{part}*'"
    for part in ("Memcpy", "Synchronize", "Query", "GraphLaunch", "Malloc", "Alloc", "Free", "Register")
)
# As in the agent, a row covers up to five seconds, and calls of a like size and time.
COUNT = f"""
    INSERT INTO raw_count
    SELECT NULL, min(c.start), max(c.start + c.duration), o.api, o.stack, o.result, s.direction, s.src_kind, s.dst_kind,
           0, count(*), total(coalesce(p.bytes, iif(o.api GLOB '*Query*', 0, c.amount))),
           sum(c.duration), max(c.duration)
    FROM raw_call c JOIN raw_origin o ON o.id = c.origin
    LEFT JOIN raw_op p ON p.call = c.id AND o.api GLOB '*Memcpy*' LEFT JOIN raw_shape s ON s.id = p.shape
    WHERE o.result <> 0 OR {COUNTED}
    GROUP BY c.start / 5000000000, o.api, o.stack, o.result, s.direction, s.src_kind, s.dst_kind,
             class_of(p.bytes, 262145), class_of(c.duration, 1000000)"""


def thinned(full, path, window_ms=100, period_ms=2000, first_ms=0):
    """Its first window begins at `first_ms`. Like the agent's, the windows pay no heed to the steps."""
    shutil.copy(full, path)
    with closing(sqlite3.connect(path)) as database, database:
        if not database.execute("SELECT 1 FROM sqlite_schema WHERE name = 'raw_count'").fetchone():
            tables = (ROOT / "common" / "schema" / "tables.sql").read_text()
            database.execute(tables[tables.index("CREATE TABLE raw_count") :].split(";")[0])
        database.create_function("class_of", 2, lambda value, unit: (((value or 0) // unit).bit_length() + 1) // 2)
        database.execute(COUNT)
        (end,) = database.execute("SELECT value FROM raw_info WHERE key = 'last_seen_ns'").fetchone()
        first, period, window = (round(time * 1e6) for time in (first_ms, period_ms, window_ms))
        database.execute("DELETE FROM raw_window")
        windows = [(start, min(start + window, end)) for start in range(first, end, period)]
        database.executemany("INSERT INTO raw_window VALUES (?, ?)", windows)
        for table in ("raw_call", "raw_nvtx", "raw_host"):
            database.execute(f"DELETE FROM {table} WHERE start < {first} OR (start - {first}) % {period} >= {window}")
        for table in ("raw_op", "raw_host_paging", "raw_allocation"):
            database.execute(f"DELETE FROM {table} WHERE call NOT IN (SELECT id FROM raw_call)")
        database.execute("INSERT INTO raw_info VALUES ('light', 1)")
    return path
