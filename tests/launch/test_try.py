"""`memtoll try`, judged by what the command saw. tests/unit/trial_test.cpp tests the verdicts on given times."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.fake import CUPTI, HOST, needs_fake, wait_until
from support.product import AGENT, MEMTOLL, memtoll
from support.terminal import Terminal

KEEP_FREED = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000"
FRESH_PAGES = f"repeat 30 : kernel gpu_us=10 ; copy src=device dst=pageable bytes={32 << 20} host=fresh\n"
THP_MODE = Path("/sys/kernel/mm/transparent_hugepage/enabled")
TUNABLES = '"${CUDA_INJECTION64_PATH:+recorded }${GLIBC_TUNABLES-none}"'


@pytest.fixture(autouse=True)
def clean_surroundings(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("MEMTOLL_CUPTI", str(CUPTI))
    for name in ("GLIBC_TUNABLES", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF", "A", "B"):
        monkeypatch.delenv(name, raising=False)
    yield
    assert list((tmp_path / "tmp").iterdir()) == []
    assert not (tmp_path / "memtoll-out").exists()


def attempt(script, *arguments, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return memtoll("try", *arguments, "--", "sh", "-c", script, **options)


def result_of(script, *arguments, **options):
    return json.loads(attempt(script, "--format", "json", "--runs", 2, *arguments, **options).stdout)


def seen():
    return Path("seen").read_text().splitlines()


def on_the_fake(script):
    Path("script").write_text(script)
    return f"echo {TUNABLES} >> seen; {HOST} < script"


def words(text):
    return " ".join(text.split())


def test_it_says_how_often_it_runs_and_takes_turns():
    # The report quotes the command if chance favours a setting, so the command must not spell out what it prints.
    done = attempt('echo "${A-}${B-}." >> seen; echo chat""ter; echo chat""ter >&2', "--env", "A=a", "--env", "B=b")
    warm_up, *timed = [line.strip(".") or "-" for line in seen()]
    assert (warm_up, "".join(timed)) == ("-", "-ab" + "ba-" + "ab-" + "-ba" + "b-a" + "a-b")
    assert done.stderr.startswith("memtoll: the command will run 19 times")
    assert re.findall(r"run (\d+) of 19", done.stderr) == [str(number) for number in range(2, 20)]
    assert "chatter" not in done.stderr + done.stdout
    assert "GPU memory is not measured" in words(done.stdout)


def test_together_makes_one_setting():
    result = result_of('echo "${A-}${B-}." >> seen', "--env", "A=a", "--env", "B=b", "--together")
    assert seen() == [".", ".", "ab.", "ab.", "."]
    assert [setting["variables"] for setting in result["settings"]] == [{"A": "a", "B": "b"}]


@pytest.mark.parametrize(
    ("own", "asked", "variables"),
    [
        ({"GLIBC_TUNABLES": "a.b=1:c.d=2"}, "GLIBC_TUNABLES=a.b=3:e.f=4", {"GLIBC_TUNABLES": "a.b=3:c.d=2:e.f=4"}),
        ({"GLIBC_TUNABLES": "a.b=1"}, "GLIBC_TUNABLES=", {"GLIBC_TUNABLES": ""}),
        (
            {"PYTORCH_ALLOC_CONF": "r:[256:1,512:2], x:False"},
            "PYTORCH_CUDA_ALLOC_CONF=x:True,r:[512:4]",
            {"PYTORCH_ALLOC_CONF": "r:[512:4],x:True"},
        ),
        (
            {"PYTORCH_ALLOC_CONF": "a:1", "PYTORCH_CUDA_ALLOC_CONF": "b:2"},
            "PYTORCH_ALLOC_CONF=c:3",
            {"PYTORCH_ALLOC_CONF": "a:1,c:3", "PYTORCH_CUDA_ALLOC_CONF": "b:2,c:3"},
        ),
        ({"A": "1:2"}, "A=3=4", {"A": "3=4"}),
    ],
)
def test_a_list_keeps_its_other_keys(own, asked, variables):
    [setting] = result_of("true", "--env", asked, env={**os.environ, **own})["settings"]
    assert setting["variables"] == variables


def test_the_line_to_paste_repeats_the_run():
    value, argument = "it's $(a) \\ value", "two\nlines \x1b[2J é'"
    command = ["sh", "-c", 'printf "%s|%s" "$A" "$1" > "saw${A:+-it}"', "", argument]
    done = memtoll("try", "--env", f"A={value}", "--runs", 2, "--format", "json", "--", *command)
    line = json.loads(done.stdout)["settings"][0]["line"]
    assert line.isprintable()
    Path("saw-it").unlink()
    subprocess.run(["bash", "-c", line], check=True)
    assert Path("saw-it").read_text() == f"{value}|{argument}"


def test_a_file_feeds_every_run_and_a_pipe_none():
    Path("input").write_text("skipped\nread\n")
    with Path("input").open("rb", buffering=0) as file:
        file.seek(len("skipped\n"))
        result_of("cat >> seen", "--env", "A=1", stdin=file)
    done = attempt("cat >> seen", "--env", "A=1", "--runs", 2, input="piped\n")
    assert seen() == ["read"] * 5
    assert "the command gets no input" in done.stderr


def test_a_failed_run_stops_the_trial_and_shows_its_output():
    script = 'echo >> seen; n=$(wc -l < seen); echo "out $n"; printf "1\\r2 \\033[2J\\n" >&2; [ $n -lt 6 ] || exit 7'
    done = attempt(script, "--env", "A=1", "--format", "json", status=2)
    assert len(seen()) == 6
    assert "run 6 failed with A=1: the command exited with status 7." in done.stderr
    assert "Its output:\n  out 6\n  2 \\x1b[2J\n" in done.stderr
    assert "out 5" not in done.stderr
    result = json.loads(done.stdout)
    assert (result["ending"], result["rounds"]) == ("run_failed", 2)


def test_a_failed_recording_is_not_followed_by_more_runs():
    done = attempt("echo >> seen; kill -9 $$", status=2)
    assert len(seen()) == 1
    assert "run 1 failed while it was recorded: the command was ended by signal 9" in done.stderr
    assert "no result" in done.stdout


@pytest.mark.parametrize("handler", ["", "trap 'exit 0' INT; "], ids=["dies", "exits cleanly"])
def test_ctrl_c_prints_the_complete_rounds(handler):
    script = handler + "echo >> seen; [ $(wc -l < seen) -lt 7 ] || { touch stuck; while :; do sleep 0.1; done; }"
    with Terminal([MEMTOLL, "try", "--env", "A=1", "--", "sh", "-c", script]) as terminal:
        wait_until(Path("stuck").exists)
        terminal.type("\x03")
        shown = terminal.read()
        assert terminal.process.wait() == -signal.SIGINT
    assert len(seen()) == 7
    assert "Interrupted after 2 of 6 rounds." in shown
    assert "Whole command" in shown


def test_a_signal_during_the_recording_leaves_nothing_behind():
    done = attempt("kill $PPID; exec sleep 0.2", status=-signal.SIGTERM)
    assert done.stdout.startswith("Interrupted before")


def test_an_ignored_signal_is_no_interruption():
    nohup = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    assert result_of("kill -HUP $PPID", "--env", "A=1", **nohup)["ending"] == "finished"


def test_it_measures_memory_in_child_processes_and_takes_no_other_file_for_the_gpu(tmp_path):
    """Two children each hold 64 MiB at once, and they stay to be sampled."""
    (tmp_path / "dev").mkdir()
    Path("child.py").write_text(
        "import os, time\n"
        "held = b'x' * (64 << 20) if 'A' in os.environ else b''\n"
        "file = open('dev/nvidiactl', 'w')\n"
        "time.sleep(2.5 if held else 0)\n"
    )
    result = result_of(f"{sys.executable} child.py & {sys.executable} child.py; wait", "--env", "A=1")
    without, [setting] = result["baseline"], result["settings"]
    assert without["peak_memory_bytes"] < 64 << 20 < 128 << 20 < setting["peak_memory_bytes"]
    assert [run["start_up_ns"] for run in without["runs"] + setting["runs"]] == [None] * 4


def test_it_sees_the_gpu_opened_in_a_child_process():
    """A file in a /dev of the child's own stands in for the GPU."""
    opens_gpu = "unshare -rm sh -c 'mount -t tmpfs none /dev && exec 9> /dev/nvidiactl && sleep {}'"
    if subprocess.run(opens_gpu.format(0), shell=True, check=False).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    result = result_of(f'[ -z "$A" ] || {opens_gpu.format(1.5)}', "--env", "A=1")
    without, [setting] = result["baseline"], result["settings"]
    assert [run["start_up_ns"] for run in without["runs"]] == [None, None]
    assert all(0 < run["start_up_ns"] < run["whole_ns"] for run in setting["runs"])
    assert setting["from_gpu_open"] is None


def test_it_notes_a_helper_that_outlives_the_command():
    [note] = result_of('[ -z "$A" ] || sleep 1 &', "--env", "A=1")["notes"]
    assert "with A=1, a process outlived the command" in note


def test_an_outer_recording_does_not_reach_the_timed_runs():
    result_of(f"echo {TUNABLES} >> seen", "--env", "A=1", env={**os.environ, "CUDA_INJECTION64_PATH": str(AGENT)})
    assert set(seen()) == {"none"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--env A", "--env needs NAME=VALUE"),
        ("--env 1;x=2", "--env needs NAME=VALUE"),
        ("--env B=set", "It is set already"),
        ("--env A=1 -- env A=2", "The command sets A itself"),
        ("--runs 1", "--runs needs a number from 2"),
        ("--env A=1 -o missing/result.json", "cannot write missing/result.json"),
        ("--env A=1 -o tmp", "it is a folder"),
        ("--together --env A=1 --env A=2", "cannot try both A=1 and A=2"),
        ("--together --env GLIBC_TUNABLES=a.b=1 --env GLIBC_TUNABLES=a.b=2", "cannot try both a.b=1"),
        ("--env A=1 -- no-such-program", "cannot run no-such-program: command not found"),
        ("-- no-such-program", "cannot run no-such-program: command not found"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(arguments, message):
    done = memtoll("try", *arguments.split(), "touch", "seen", status=2, env={**os.environ, "B": "set"})
    assert message in done.stderr
    assert not Path("seen").exists()


@needs_fake
def test_it_records_once_and_tries_what_fits():
    own = "glibc.malloc.arena_max=2"
    result = result_of(on_the_fake(FRESH_PAGES), env={**os.environ, "GLIBC_TUNABLES": own})
    recorded, *timed = seen()
    assert recorded == f"recorded {own}"
    first, *others = result["settings"]
    assert (first["name"], first["variables"]) == ("keep-freed-memory", {"GLIBC_TUNABLES": f"{own}:{KEEP_FREED}"})
    assert first["evidence"][0].startswith("demand-paged-copy")
    assert sorted(timed) == sorted([own, *(one["variables"]["GLIBC_TUNABLES"] for one in result["settings"])] * 2)
    huge_pages = THP_MODE.exists() and "[madvise]" in THP_MODE.read_text()
    assert [one["name"] for one in others + result["skipped"]] == ["malloc-huge-pages"] * huge_pages


@needs_fake
def test_the_users_own_keys_are_never_overridden():
    own = "glibc.malloc.trim_threshold=1000:glibc.malloc.hugetlb=0"
    done = attempt(on_the_fake(FRESH_PAGES), env={**os.environ, "GLIBC_TUNABLES": own})
    assert seen() == [f"recorded {own}"]
    assert "keep-freed-memory. It would override your glibc.malloc.trim_threshold=1000." in words(done.stdout)


@needs_fake
def test_no_evidence_means_no_trial():
    done = attempt(on_the_fake("kernel gpu_us=10 count=10\n"))
    assert seen() == ["recorded none"]
    assert re.match(r".*(no setting|none) was tried\.\n", done.stdout)


def test_a_command_that_was_not_recorded_gets_no_clean_verdict():
    result = result_of("true", status=2)
    assert (result["ending"], result["settings"]) == ("not_recorded", [])
    assert result["not_seen"]
