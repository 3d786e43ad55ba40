"""`hold.py SCRIPT ARGUMENT...` makes a script's first imports, and runs it once a line comes on standard input."""

import ast
import os
import runpy
import sys
from pathlib import Path

READY = "hold.py: ready"


def import_ahead(script: Path) -> None:
    """Stops at the first statement of another kind, which later imports may depend on."""
    module = ast.parse(script.read_text())
    for statement in module.body[ast.get_docstring(module) is not None :]:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return
        exec(compile(ast.Module([statement], []), str(script), "exec"), {})


if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    import_ahead(Path(sys.argv[0]))
    print(READY, flush=True)
    if os.read(0, 1):  # Otherwise the benchmark has ended.
        runpy.run_path(sys.argv[0], run_name="__main__")
