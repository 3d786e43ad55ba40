"""Gives IPython's cells a name and a file in a capture, so that a report can name and quote their lines."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
from pathlib import Path


def _cell_numbers() -> dict[str, int]:
    """By the name under which each cell was compiled, such as /tmp/ipykernel_7/2190.py. No such file exists."""
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    compiler = getattr(get_shell() if get_shell else None, "compile", None)
    return getattr(compiler, "_filename_map", {})


def _store(file: Path, lines: list[str]) -> bool:
    """Returns whether the file can stand for these lines."""
    if file.exists():
        return len(lines) == 1
    file.write_text("".join(lines), encoding="utf-8", errors="replace")
    os.utime(file, (0, 0))  # A file that is newer than the recording counts as changed.
    return True


def name_cells(folder: Path) -> list[str]:
    """Renames the cells in the folder's capture to In[N].py, and puts such files beside it.

    Returns the folders that the report should quote from, or none for its default.
    """
    numbers = _cell_numbers()
    if not numbers:
        return []
    import sqlite3  # IPython needs it too, but some builds of Python lack it.

    find_files = "SELECT DISTINCT raw_string.id, text FROM raw_frame JOIN raw_string ON raw_string.id = raw_frame.file"
    # If this fails, the cells only keep their own names.
    with contextlib.suppress(sqlite3.Error, OSError):
        for capture in folder.glob("*.sqlite"):
            with contextlib.closing(sqlite3.connect(capture)) as database, database:
                database.text_factory = os.fsdecode
                database.execute("PRAGMA synchronous = OFF")
                cells = [(name, row) for row, name in database.execute(find_files) if name in numbers]
                # The single line that calls a cell magic has the number of the magic's own code, which comes first.
                for name, row in sorted(cells, key=lambda cell: -len(linecache.getlines(cell[0]))):
                    file = folder / f"In[{numbers[name]}].py"
                    if _store(file, linecache.getlines(name)):
                        database.execute("UPDATE raw_string SET text = ? WHERE id = ?", (file.name, row))
    return [str(folder), os.curdir]
