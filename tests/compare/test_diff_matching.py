"""Which finding of one run is which of the other."""

import pytest

from support.product import memtoll
from support.runs import blocking_frames, diff, facts, hide, lose, record, statuses, uploads, words
from support.timeline import MIB, SOURCES
from support.unified import Unified


def compare(folder, before, after, **options):
    return diff(record(folder / "before", before), record(folder / "after", *after, **options))


def proven(result):
    return [each for each in result["findings"] if not (each["before"] or each["after"])["suspected"]]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([(10, 8)], [(10, 8)], {("remains", 10, 10)}),
        ([(10, 8)], [(47, 8)], {("remains", 10, 47)}),
        ([(10, 8)], [(12, 8, "pinned")], {("fixed", 10, None)}),
        ([(10, 8, "pinned")], [(12, 8)], {("new", None, 12)}),
        ([(10, 32)], [(10, 8)], {("shrank", 10, 10)}),
        ([(10, 8)], [(10, 32)], {("grew", 10, 10)}),
        # The second slides onto the line of the first.
        ([(10, 8), (20, 32)], [(10, 32)], {("fixed", 10, None), ("remains", 20, 10)}),
        ([(20, 8), (30, 8)], [(10, 8, "pinned"), (20, 8)], {("fixed", 20, None), ("remains", 30, 20)}),
        ([(10, 8), (20, 8)], [(20, 8), (30, 8, "pinned")], {("remains", 10, 20), ("fixed", 20, None)}),
        ([(10, 8), (20, 32)], [(10, 32), (20, 8)], {("remains", 10, 20), ("remains", 20, 10)}),
        ([(10, 8)], [(10, 32), (11, 8)], {("remains", 10, 11), ("new", None, 10)}),
        ([(10, 8)], [(10, 8, "pinned"), (30, 8)], {("fixed", 10, None), ("new", None, 30)}),
    ],
)
def test_findings_of_one_function(tmp_path, before, after, expected):
    assert statuses(compare(tmp_path, uploads(*before), [uploads(*after)], root="/builds/17/work")) == expected


def test_neighbours_tell_which_of_two_like_copies_was_deleted(tmp_path):
    def program(*lines):
        def run(c):
            for _ in range(50):
                for line in lines:
                    c.copy("HtoD", 8 * MIB, "pageable", line=line) if line % 10 == 0 else c.kernel(50, line=line)

        return run

    assert statuses(compare(tmp_path, program(10, 15, 20), [program(5, 10)])) == {
        ("fixed", 10, None),
        ("remains", 20, 10),
    }


def test_a_choice_between_twins_is_called_unsure(tmp_path):
    result = compare(tmp_path, uploads((10, 8), (20, 8)), [uploads((15, 8))])
    assert [each["certain"] for each in proven(result) if each["status"] == "fixed"] == [False]


def test_files_of_one_name_are_kept_apart(tmp_path):
    a, b = ("a/util.py", "load", 10), ("b/util.py", "load", 10)
    result = compare(tmp_path, uploads((a, 8), (b, 8)), [uploads((a, 8, "pinned"), (b, 8))], root="/ci")
    files = {each["status"]: each["before"]["site"]["file"] for each in proven(result) if each["before"]}
    assert files == {"fixed": "/home/user/a/util.py", "remains": "/home/user/b/util.py"}


def test_a_renamed_function_is_followed(tmp_path):
    result = compare(tmp_path, uploads((10, 8)), [uploads((("loader.py", "send", 3), 8))])
    assert statuses(result) == {("remains", 10, 3)}
    assert not result["findings"][0]["certain"]


def test_a_finding_that_changed_its_rule_is_not_fixed(tmp_path):
    result = compare(tmp_path, blocking_frames("pageable"), [blocking_frames("pinned")])
    assert statuses(result) == {("changed_rule", 19, 19)}
    assert (
        "sync-copy at train.py:19 in step (was pageable-copy)"
        in memtoll("diff", tmp_path / "before", tmp_path / "after").stdout
    )


def test_a_finding_that_became_too_slight_to_report_is_not_fixed(tmp_path):
    def program(copies):
        def run(c):
            for step in range(200):
                if step % (200 // copies) == 0:
                    c.copy("HtoD", 8 * MIB, "pageable", line=10)
                c.kernel(3000, line=11)
                c.sync(line=12)

        return run

    change = compare(tmp_path, program(200), [program(5)])["findings"][0]
    assert (change["status"], change["after"], change["unreported"]["count"]) == ("shrank", None, 5)


def test_one_site_of_a_pooled_finding_is_fixed(tmp_path):
    sites = [(10 + at, 4 + at) for at in range(10)]
    result = compare(tmp_path, uploads(*sites), [uploads(*sites[:3], (13, 7, "pinned"), *sites[4:])])
    assert not {"fixed", "new"} & {status for status, *_ in statuses(result)}


def test_a_run_without_stacks_has_not_fixed_anything(tmp_path):
    result = compare(tmp_path, uploads((10, 8), (20, 16)), [uploads((None, 8), (None, 16)), hide("stacks")])
    (change,) = proven(result)
    assert (change["status"], len(change["more_before"]), change["certain"]) == ("remains", 1, False)


@pytest.mark.parametrize(
    ("after", "code"),
    [
        ([hide(*SOURCES, reason="cupti_missing")], "cupti_missing"),
        ([], "no_cuda_work"),
        ([uploads((10, 8, "pinned")), lose("cupti_dropped")], "cupti_dropped"),
        ([uploads((10, 8, "pinned")), hide("api_calls")], "turned_off"),
        ([lambda c: c.kernel(10, line=3), facts(ending="")], "unclean_end"),
        ([lambda c: c.kernel(10, line=3), facts(paused_ns=10**9)], "partly_paused"),
    ],
)
def test_what_after_could_not_see_is_not_fixed(tmp_path, after, code):
    result = compare(tmp_path, uploads((10, 8)), after)
    assert statuses(result) == {("could_not_tell", 10, None)}
    assert code in [gap["code"] for each in result["findings"] for gap in each["not_seen"]]
    assert result["predicted_saving_ns"]["expected"] == 0
    assert "could not see" in words(memtoll("diff", tmp_path / "before", tmp_path / "after").stdout)


def test_a_killed_run_can_still_show_the_line_at_work(tmp_path):
    result = compare(tmp_path, uploads((10, 8)), [uploads((10, 8, "pinned")), facts(ending="")])
    assert statuses(result) == {("fixed", 10, None)}


def test_what_before_could_not_see_is_not_new(tmp_path):
    result = compare(tmp_path, hide(*SOURCES, reason="cupti_missing"), [uploads((10, 8))])
    assert (statuses(result), result["real"]) == ({("could_not_tell", None, 10)}, None)


@pytest.mark.parametrize(("blind", "status"), [(False, "fixed"), (True, "could_not_tell")])
def test_unified_memory(tmp_path, blind, status):
    def program(*faulting):
        def run(c):
            c.allocate(64 * MIB)
            c.launch(*faulting)
            c.device_sync(line=21)

        return run

    before = record(tmp_path / "before", program((0, 64 * MIB)), kind=Unified)
    unseen = hide(*[name for name in SOURCES if blind and name.startswith("um_")], reason="um_platform")
    assert statuses(diff(before, record(tmp_path / "after", program(), unseen, kind=Unified))) == {(status, 20, None)}
