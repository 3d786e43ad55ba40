"""The package in a real IPython and a real Jupyter kernel, on the fake."""

import html
import importlib.util
import json

from support.fake import needs_fake
from support.python import IMPORTS, NOTEBOOK
from support.tools import require

pytestmark = needs_fake

START = f"{IMPORTS}\n%load_ext memtoll\ncuda('init')"
UPLOAD = "for _ in range(20):\n    cuda('copy bytes=8000000 us=2000')  # <b>batch</b>"


def test_a_jupyter_kernel_records_many_cells_and_quotes_their_lines(installed):
    require(importlib.util.find_spec("ipykernel"), "ipykernel")
    cells = [
        START,
        f"def load():\n    {UPLOAD.replace(chr(10), chr(10) + '    ')}",
        "with memtoll.record() as run:\n    load()\nrun.report",
        f"%%memtoll again\n\n{UPLOAD}\n6 * 7",
        "print(again.report.totals.copies, again.report.findings[0].site.file, again.report.findings[0].site.line)",
        "%%memtoll failed\ncuda('copy')\n1 / 0",
        "%%memtoll --text\nload()",
        "%%memtoll --wrong\npass",
    ]
    _, _, block, magic, typed, failed, text, wrong = json.loads(installed.python(NOTEBOOK, *cells).stdout)
    assert [cell["error"] for cell in (block, magic, typed, text)] == [None] * 4
    assert "In[2].py:3" in block["text"] and "# <b>batch</b>" in block["text"]
    assert block["html"].startswith("<iframe") and "&lt;b&gt;batch" in html.unescape(block["html"])
    assert "In[4].py:4" in magic["text"] and "# <b>batch</b>" in magic["text"] and magic["text"].endswith("42")
    assert typed["text"] == "20 In[4].py 4\n"
    assert failed["error"] == "ZeroDivisionError: division by zero"
    assert "In[2].py:3" in text["text"] and text["html"] == ""
    assert wrong["error"].startswith("UsageError")
    assert not any(name in block["text"] + magic["text"] for name in ("interactiveshell", "_magic.py", "asyncio"))


def test_ipython_in_a_terminal_prints_the_text(installed):
    require(importlib.util.find_spec("IPython"), "IPython")
    printed = installed.script(f"""
        from IPython.terminal.interactiveshell import TerminalInteractiveShell
        shell = TerminalInteractiveShell.instance(simple_prompt=True)
        for cell in ({START!r}, {"%%memtoll" + chr(10) + UPLOAD!r}):
            shell.run_cell(cell, store_history=True).raise_error()
    """).stdout
    assert "In[2].py:3" in printed and "# <b>batch</b>" in printed and "<iframe" not in printed
