"""`diff` and `check` on summaries, and on the ranks of a job."""

import pytest

from support.product import ROOT, memtoll
from support.runs import check, diff, lose, record, statuses, uploads, words
from support.timeline import MIB

SLOW, CLEAN = uploads((10, 8)), uploads((10, 8, "pinned"))


def summary(path, *programs, **options):
    memtoll("summarize", record(path.with_suffix(".sqlite"), *programs, **options), "-o", path)
    return path


@pytest.mark.parametrize("make_after", [record, summary])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([(10, 8)], [(47, 8)], {("remains", 10, 47)}),
        ([(10, 8)], [(12, 8, "pinned")], {("fixed", 10, None)}),
        ([(10, 32)], [(10, 8)], {("shrank", 10, 10)}),
        ([(10, 8), (20, 32)], [(10, 32)], {("fixed", 10, None), ("remains", 20, 10)}),
        ([(10, 8), (20, 32)], [(10, 32), (20, 8)], {("remains", 10, 20), ("remains", 20, 10)}),
        ([(10, 8)], [(10, 32), (11, 8)], {("remains", 10, 11), ("new", None, 10)}),
        ([(10, 8)], [(10, 8), (20, 8)], {("remains", 10, 10), ("new", None, 20)}),
        ([(10, 8)], [(30, 32)], {("fixed", 10, None), ("new", None, 30)}),
    ],
)
def test_a_summary_as_the_baseline(tmp_path, make_after, before, after, expected):
    runs = summary(tmp_path / "before", uploads(*before)), make_after(tmp_path / "after", uploads(*after), root="/ci")
    result = diff(*runs)
    assert statuses(result) == expected
    assert "BEFORE is a summary" in result["notes"][0]
    check(int(any(status == "new" for status, *_ in expected)), runs[1], "--baseline", runs[0])


def test_the_stored_summary_of_the_real_example_is_its_baseline():
    stored = ROOT / "tests" / "formats" / "summary-1" / "slow-load.sqlite.summary.json.gz"
    result = check(0, ROOT / "examples" / "slow-load.sqlite", "--baseline", stored)
    assert {each["baseline"] for each in result["findings"]} == {"known"}


def test_pooled_sites_are_known_to_a_summary(tmp_path):
    sites = [(10 + at, 4 + at) for at in range(10)]
    baseline = summary(tmp_path / "baseline", uploads(*sites))
    check(0, record(tmp_path / "run", uploads(*[(line + 3, size) for line, size in sites[:7]])), "--baseline", baseline)


def test_a_summary_gives_the_figures_of_its_capture(tmp_path):
    budgets = "--max-pageable-bytes", 0, "--max-blocked-time", 0, "--max-saving", 0, "--max-um-faults", 0
    short, whole = (
        check(1, path, *budgets)["budgets"] for path in (summary(tmp_path / "a", SLOW), tmp_path / "a.sqlite")
    )
    assert [(each["outcome"], each["value"]) for each in short] == [(each["outcome"], each["value"]) for each in whole]


def test_what_a_summary_cannot_tell(tmp_path):
    run = summary(tmp_path / "run", SLOW)
    check(2, run, "--max-host-faults", 10**9)
    check(2, run, "--max-pageable-bytes", 0, "--suppress", "pageable-copy=Known")
    check(0, run, "--max-pageable-bytes", "1GiB", "--suppress", "pageable-copy=Known")
    check(2, summary(tmp_path / "lossy", CLEAN, lose("cupti_dropped")), "--max-pageable-bytes", 0)

    def without_call(c):
        c.queue(10, 7, (0, "HtoD"), MIB, kind="copy", direction="HtoD", src_kind="pinned", dst_kind="device")

    check(2, summary(tmp_path / "orphan", CLEAN, without_call), "--max-blocked-time", "9s")


def test_a_filtered_run_against_a_summary(tmp_path):
    arguments = record(tmp_path / "run", SLOW), "--baseline", summary(tmp_path / "baseline", SLOW), "--to", "9s"
    assert "cannot be filtered" in words(memtoll("check", *arguments).stdout)


def job(folder, program, ranks, size=3):
    for rank in ranks:
        record(folder / f"{rank}.sqlite", program, pid=100 + rank, rank=rank, ranks=size)
    return folder


@pytest.mark.parametrize(("filters", "status"), [([], 2), (["--to", "9s"], 2), (["--pid", 100], 0)])
def test_a_missing_rank(tmp_path, filters, status):
    check(status, job(tmp_path / "job", CLEAN, [0, 2]), "--max-pageable-bytes", 0, *filters)


def test_ranks_side_by_side_save_their_time_once(tmp_path):
    one = diff(record(tmp_path / "slow", SLOW), record(tmp_path / "clean", CLEAN))
    three = diff(job(tmp_path / "before", SLOW, range(3)), job(tmp_path / "after", CLEAN, range(3)))
    assert statuses(three) == {("fixed", 10, None)}
    assert three["predicted_saving_ns"] == one["predicted_saving_ns"]
    assert three["real"]["saving_ns"] == one["real"]["saving_ns"]
