"""The format's page keeps up with the schema, and its example runs."""

import re

from support.fake import live, needs_fake, record
from support.product import ROOT

pytestmark = needs_fake
PAGE = (ROOT / "docs" / "reference" / "capture-format.md").read_text()


def section(view):
    return PAGE.split(f"### `{view}`\n")[1].split("\n#")[0]


def test_every_view_and_column_is_described(tmp_path):
    capture = record(tmp_path, "init").capture
    shared = PAGE.split("## Work on the GPU")[1].split("###")[0]
    columns = capture.rows(
        "SELECT v.name, c.name FROM sqlite_master v, pragma_table_info(v.name) c WHERE v.type = 'view'"
    )
    assert len(columns) > 100
    for view, column in columns:
        assert f"`{column}`" in section(view) + (shared if view in ("memcpy", "memset", "kernel") else ""), view


def test_every_fact_is_described(tmp_path):
    with live(tmp_path) as program:
        program.run("init")
        program.wait_for("SELECT count(*) FROM device WHERE key = 'pci_address'", 1)
        program.finish()
    assert [key for key in program.capture.info if f"`{key}`" not in section("info")] == []
    assert [key for key in program.capture.device() if f"`{key}`" not in section("device")] == []


def test_the_example_query(tmp_path):
    query = re.search(r'"\n(.*?)"', PAGE, re.DOTALL)[1]
    [row] = record(tmp_path, "copy bytes=10 count=3").capture.rows(query)
    assert row[:5] == ("HtoD", "pageable", "device", 3, 30)
