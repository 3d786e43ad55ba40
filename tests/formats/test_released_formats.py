"""A capture of each released format must open, whole, in every later release. Never regenerate these files."""

import hashlib
import sqlite3

from support.product import ROOT, report

# Format 1: examples/slow_load.cpp, recorded on a real GPU.
CAPTURE = ROOT / "examples" / "slow-load.sqlite"


def test_format_1_reports_all_that_it_holds():
    before = hashlib.sha256(CAPTURE.read_bytes()).digest()
    result = report(CAPTURE)
    assert result["totals"]["by_direction"]["HtoD"] == {"copies": 10_100, "bytes": 10_000 * 256 + 100 * (32 << 20)}
    assert result["totals"]["by_direction"]["DtoH"] == {"copies": 20, "bytes": 20 * (64 << 20)}
    found = [(each["rule"], each["site"]["function"]) for each in result["findings"] if not each["suspected"]]
    assert found == [
        ("demand-paged-copy", "save_snapshots"),
        ("pageable-copy", "load_batches"),
        ("small-copies", "load_table"),
    ]
    unseen = [(entry["what"], entry["code"]) for entry in result["not_seen"] if entry["state"] != "nothing_happened"]
    assert unseen == [("host activity", "not_collected")]
    assert hashlib.sha256(CAPTURE.read_bytes()).digest() == before


def test_todays_views_keep_every_column_of_format_1():
    released = sqlite3.connect(f"file:{CAPTURE}?immutable=1", uri=True)
    today = sqlite3.connect(":memory:")
    for name in ("tables", "views"):
        today.executescript((ROOT / "common" / "schema" / f"{name}.sql").read_text())
    assert released.execute("PRAGMA user_version").fetchone() == (1,)
    views = [name for (name,) in released.execute("SELECT name FROM sqlite_master WHERE type = 'view'")]
    assert "memcpy" in views
    for view in views:
        old, new = (
            [row[1] for row in database.execute(f"PRAGMA table_info({view})")] for database in (released, today)
        )
        assert new[: len(old)] == old, view
