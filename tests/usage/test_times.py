"""Every option that takes a time reads the same grammar."""

import pytest

from support.pages import made
from support.product import memtoll, report
from support.runs import check

SECOND = 10**9
TIMES = {
    "0": 0,
    "0.0": 0,
    "900ns": 900,
    "40us": 40_000,
    "40\u00b5s": 40_000,
    "40\u03bcs": 40_000,
    "200MS": SECOND // 5,
    " 1.5 s ": 1_500_000_000,
    ".5s": SECOND // 2,
    "5.s": 5 * SECOND,
    "1e-3s": 10**6,
    "2.5E+2ms": SECOND // 4,
    "2m": 120 * SECOND,
    "2min": 120 * SECOND,
    "1.1h": 3960 * SECOND,
    "0.00000000005m": 3,
    "1.9ns": 1,
    "9007199.254740993s": 2**53 + 1,  # No double holds it.
}
NO_TIMES = ["s", ".s", "1.2.3s", "1,5s", "1e s", "1h30m", "2d", "nans", "0x10s", "1e30s", "1e99999999999s", "--1s"]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return made(tmp_path_factory.mktemp("run") / "capture.sqlite")


def recording(folder, option, status):
    return memtoll("run", "-o", folder, option, "--", "sh", "-c", "exit 7", status=status).stderr


@pytest.mark.parametrize(("text", "nanoseconds"), TIMES.items())
def test_a_time_means_the_same_everywhere(capture, tmp_path, text, nanoseconds):
    saving = report(capture)["saving_ns"]["expected"]
    assert check(int(saving > nanoseconds), capture, "--max-saving", text)["budgets"][0]["limit"] == nanoseconds
    # --from must be earlier than --to, which pins the value from both sides.
    memtoll("stats", capture, "--from", text, "--to", f"{nanoseconds + 1}ns")
    assert "must be earlier" in memtoll("stats", capture, "--from", text, "--to", f"{nanoseconds}ns", status=2).stderr
    assert "needs a time" not in recording(tmp_path, f"--duration={text}", 7)


@pytest.mark.parametrize("text", NO_TIMES)
def test_what_is_no_time_is_refused_everywhere(capture, tmp_path, text):
    assert "needs a time" in memtoll("check", capture, f"--max-saving={text}", status=2).stderr
    assert "needs a time" in memtoll("report", capture, f"--from={text}", status=2).stderr
    assert "needs a time" in recording(tmp_path, f"--delay={text}", 2)


def test_only_a_filter_takes_a_negative_time(capture, tmp_path):
    assert report(capture, "--from=-1m")["totals"] == report(capture)["totals"]
    assert "needs a time" in memtoll("check", capture, "--max-saving=-1m", status=2).stderr
    assert "needs a time" in recording(tmp_path, "--delay=-1m", 2)


def test_only_recording_takes_a_number_without_a_unit(capture, tmp_path):
    assert "needs a time" not in recording(tmp_path, "--duration=5", 7)
    assert "with a unit" in memtoll("check", capture, "--max-saving=5", status=2).stderr
    assert "with a unit" in memtoll("report", capture, "--from=5", status=2).stderr
