"""Mistyped command lines, and `memtoll help`."""

import shlex

import pytest

from support.product import memtoll


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("reprot capture", "Did you mean `memtoll report`?"),
        ("Report capture", "Did you mean `memtoll report`?"),
        ("summarise capture", "Did you mean `memtoll summarize`?"),
        ("doc", "Did you mean `memtoll doctor`?"),
        ("version", "Did you mean `memtoll --version`?"),
        ("--verison", "Did you mean `memtoll --version`?"),
        ("help chekc", "Did you mean `memtoll help check`?"),
        ("python x.py", "`memtoll run -- python x.py`"),
        ("-- python x.py", "`memtoll run -- python x.py`"),
        ("python x.py report --help 'a b'", "`memtoll run -- python x.py report --help 'a b'`"),
        ("train.py --fast", "`memtoll run -- python train.py --fast`"),
        ("./app 1", "`memtoll run -- ./app 1`"),
        ("app", "`memtoll run -- ./app`"),
        ("srun app", "Did you mean `memtoll run`? To record a program, use `memtoll run -- srun app`."),
        ("capture --redact", "`memtoll report capture --redact`"),
        ("report capture --fromat json", "no option --fromat. Did you mean `--format`?"),
        ("report capture -format=json", "Did you mean `--format`?"),
        ("report capture --out=x", "Did you mean `--output`?"),
        ("diff --step 1,2", "Did you mean `--steps`?"),
        ("run --dealy 5 -- app", "Did you mean `--delay`?"),
        ("check capture --max-pagable-bytes 0", "Did you mean `--max-pageable-bytes`?"),
        ("report capture --zebra", "report has no option --zebra. See `memtoll help report`."),
        ("--redact report capture", "options follow the command"),
        ("diff a b c d", "too many arguments: c d."),
        ("run --", "COMMAND is required"),
    ],
)
def test_a_mistake_gets_advice(tmp_path, line, advice):
    (tmp_path / "capture").touch()
    (tmp_path / "bin").mkdir()
    for program in "app", "bin/srun":
        (tmp_path / program).touch(mode=0o755)
    done = memtoll(*shlex.split(line), status=2, cwd=tmp_path, env={"PATH": str(tmp_path / "bin")})
    assert advice in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_a_word_like_no_command_gets_no_guess_and_stays_text():
    message = memtoll("zebra\x1b[2J", status=2).stderr
    assert "Did you mean" not in message and "\x1b" not in message and "`memtoll help`" in message


def test_help_prints_what_the_flag_prints():
    assert memtoll("help").stdout == memtoll("--help").stdout
    commands = [line.split("\t")[0] for line in memtoll("__complete", "help", "").stdout.splitlines()[2:]]
    assert {"help", "run", "report"} <= set(commands)
    for command in commands:
        assert memtoll("help", command).stdout == memtoll(command, "--help").stdout
