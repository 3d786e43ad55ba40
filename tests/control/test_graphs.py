"""CUDA graphs: recorded whole, and replayed during a pause."""

import pytest

from support.control import INSIDE, PAUSED, play
from support.fake import needs_fake
from support.product import memtoll, not_seen, report

pytestmark = needs_fake
WHOLE = {"MEMTOLL_WHOLE_GRAPHS": 1}
GRAPH = "graph kernels=5 copies=1 count=10"
KINDS = "SELECT kind, count(*) FROM raw_op o JOIN raw_shape s ON s.id = o.shape GROUP BY 1"


def test_whole_graphs_are_one_row_each_and_the_report_says_what_is_missing(tmp_path):
    capture = play(tmp_path, GRAPH, INSIDE, "kernel", env=WHOLE).capture
    assert capture.rows(KINDS) == [("copy", 10), ("graph", 10), ("kernel", 1)]
    assert "copies" in not_seen(report(tmp_path))["whole_graphs"]["sources"]


def test_nothing_is_missing_from_a_program_without_graphs(tmp_path):
    assert play(tmp_path, INSIDE, env=WHOLE).capture.losses == {}


def test_whole_graphs_stay_on_through_a_pause_and_are_not_stored_in_it(tmp_path):
    run = play(tmp_path, GRAPH, "stop", "graph count=100000", "start", GRAPH, env=WHOLE)
    ((kind, count),) = run.capture.rows(KINDS)
    assert kind == "graph" and 20 <= count < 3000  # One buffer can be open when the pause ends.


def test_kernels_that_cupti_goes_on_reporting_are_not_stored_in_a_pause(tmp_path):
    run = play(tmp_path, "graph kernels=5 stays_traced=1", "stop", "graph kernels=100 count=1000", "start", INSIDE)
    assert 5 <= run.capture.value("SELECT count(*) FROM kernel") < 600
    assert run.capture.losses == {}


def test_a_paused_agent_says_that_it_records_graphs_by_their_nodes(tmp_path):
    run = play(tmp_path, GRAPH, "start", GRAPH, env=WHOLE | PAUSED)
    assert run.capture.rows(KINDS) == [("copy", 10), ("kernel", 50)]
    assert "MEMTOLL_WHOLE_GRAPHS needs a recording that does not start paused" in run.stderr


@pytest.mark.parametrize("option", ["--paused", "--delay=1s", "--trigger-range=step", "--trigger-profiler-api"])
def test_the_launcher_refuses_whole_graphs_with_a_late_start(tmp_path, option):
    refusal = memtoll("run", "-o", tmp_path, "--whole-graphs", option, "--", "true", status=2).stderr
    assert "--whole-graphs must record from the start" in refusal
