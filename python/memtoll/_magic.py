"""The cell magic %%memtoll."""

from __future__ import annotations

import argparse
import ast
import importlib
import shlex
from typing import Any, NoReturn

from memtoll._recording import record


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(prog="%%memtoll", add_help=False)
        self.add_argument("name", nargs="?")
        self.add_argument("--text", action="store_true")
        self.add_argument("--light", action="store_true")
        self.add_argument("-o", "--output")

    def error(self, message: str) -> NoReturn:
        raise importlib.import_module("IPython.core.error").UsageError(f"{message}. See %%memtoll?")


def _compile(shell: Any, cell: str) -> tuple[Any, Any]:
    """Returns the cell's statements and its last expression, or None. Lines keep their numbers."""
    blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")
    source = "# %%memtoll\n" + "\n" * blank_lines + shell.transform_cell(cell)
    name = shell.compile.cache(source, len(shell.history_manager.input_hist_raw) - 1)
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename=name))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    return shell.compile(tree, name, "exec"), last and shell.compile(ast.Expression(last.value), name, "eval")


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext memtoll`."""
    display = importlib.import_module("IPython.display").display

    def memtoll(line: str, cell: str) -> object:
        """Runs the cell, records its CUDA calls, and shows the report.

        %%memtoll [NAME] [--text] [--light] [-o FOLDER]

        NAME       a variable to hold the recording, as in NAME.report.findings
        --text     shows the text report in place of the page
        --light    records GPU work only in short windows, which costs less
        -o FOLDER  keeps the capture below this folder
        """
        options = _Options().parse_args(shlex.split(line))
        statements, last = _compile(shell, cell)
        run = record(output=options.output, light=options.light)
        if options.name:
            shell.user_ns[options.name] = run
        with run:
            exec(statements, shell.user_global_ns, shell.user_ns)
            value = eval(last, shell.user_global_ns, shell.user_ns) if last else None
        if run.problem is None:
            print(run.report) if options.text else display(run.report)
        return value

    shell.register_magic_function(memtoll, "cell")
