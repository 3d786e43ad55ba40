"""What is printed on a terminal fits it, and loses nothing unsaid."""

import re

import pytest

from support.product import MEMTOLL, ROOT, memtoll
from support.tables import all_tables
from support.terminal import on_terminal
from support.timeline import Capture

EXAMPLE = ROOT / "examples" / "slow-load.sqlite"


def shown(*arguments, columns, **options):
    text = on_terminal([MEMTOLL, *arguments], columns=columns, env={"NO_COLOR": "1"}, **options)
    assert "\x1b" not in text
    return text


@pytest.mark.parametrize("columns", [60, 80])
@pytest.mark.parametrize("command", [["report", EXAMPLE], ["explain"], ["stats", "--list"]])
def test_the_same_words_fit(command, columns):
    text = shown(*command, columns=columns)
    # A setting must be pasted whole, so it gets a line of its own and is never broken.
    assert [line for line in text.splitlines() if len(line) > columns and not re.fullmatch(r" *`\w+=\S+", line)] == []
    assert text.split() == memtoll(*command).stdout.split()


def test_explanations_are_wrapped_but_for_their_code():
    for rule in (line.split()[0] for line in memtoll("explain").stdout.splitlines()):
        text, source = shown("explain", rule, columns=60), memtoll("explain", rule).stdout
        assert text.split() == source.split()
        assert all(len(line) <= 60 for line in text.splitlines() if not line.startswith("    "))
        assert {line for line in source.splitlines() if line.startswith("    ")} <= set(text.splitlines())


def test_doctor_fits_but_for_paths(tmp_path):
    lines = shown("doctor", columns=60, cwd=tmp_path).splitlines()
    assert "Checks" in lines
    assert [line for line in lines if len(line) > 60 and "/" not in line] == []


@pytest.mark.parametrize("columns", [50, 80])
def test_wide_tables_keep_every_number(columns):
    command = ["stats", EXAMPLE, "--report", all_tables(), "--rows", "3"]
    text = shown(*command, columns=columns)
    assert max(map(len, text.splitlines())) <= columns
    numbers = {word for word in memtoll(*command).stdout.split() if word.replace(",", "").replace(".", "").isdigit()}
    assert "885,211,206" in numbers
    assert numbers <= set(text.split())


def test_a_name_is_cut_only_on_a_terminal_too_narrow(tmp_path):
    made = Capture(tmp_path / "made.sqlite")
    made.kernel(5, name="é" * 150)
    made.close()
    command = ["stats", made.path, "--report", "cuda_gpu_kern_sum"]
    narrow = shown(*command, columns=80)
    assert "é...\n" in narrow and "Long names are cut" in narrow
    assert max(map(len, narrow.splitlines())) == 80
    assert shown(*command, columns=300) == memtoll(*command).stdout
