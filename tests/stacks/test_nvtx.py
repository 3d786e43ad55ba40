"""NVTX ranges, through the loader in NVIDIA's headers."""

import pytest

from support.product import AGENT, TESTING
from support.stacks import PROBE, needs_plain_probe, needs_probe, query, run

pytestmark = needs_probe


@pytest.fixture
def play(tmp_path):
    """Runs a scene, and gives what it printed and a way to query its capture."""

    def play_scene(scene):
        capture = tmp_path / "capture.sqlite"
        printed = run(TESTING / "nvtx_host", scene, capture, NVTX_INJECTION64_PATH=str(PROBE))
        return list(map(int, printed.split())), lambda sql: query(capture, sql)

    return play_scene


def test_every_form_of_name_is_stored(play):
    _, rows = play("forms")
    assert rows("SELECT kind, name, domain FROM nvtx WHERE duration_ns >= 0") == [
        ("mark", "mark", None),
        ("mark", "wide é世😀", None),
        ("mark", None, None),
        ("mark", None, None),
        ("start_end", "started", None),
        ("push_pop", "pushed", None),
        *(("mark", "x" * length, None) for length in (31, 32, 33, 64, 1024)),
        ("mark", "kept", "io"),
        ("start_end", "read", "io"),
    ]


def test_each_domain_has_its_own_depth(play):
    printed, rows = play("depths")
    assert printed == [0, 0, 1, 1, 0, -1, 0]
    by_end = rows("SELECT name, domain FROM nvtx WHERE start_ns < 0 ORDER BY start_ns + duration_ns, start_ns DESC")
    assert by_end == [("inner", None), ("outer", None), ("inner", "io")]


def test_events_with_a_payload_are_named_by_its_message_or_else_by_its_schema(play):
    printed, rows = play("payloads")
    assert printed == [1, 0, 1, 1, 0]
    assert rows("SELECT kind, name, domain FROM nvtx WHERE duration_ns >= 0") == [
        ("push_pop", "pointed to", "io"),
        ("push_pop", "registered", "io"),
        ("start_end", "fixed", "io"),
        ("mark", "schema", "io"),
        ("mark", "schema", "io"),
        ("mark", None, None),
    ]


def test_a_range_has_no_duration_until_it_ends(play):
    _, rows = play("open")
    assert rows("SELECT name, duration_ns > 0 FROM nvtx") == [("never ends", None), ("spans a tick", 1)]


def test_threads_keep_their_ranges_and_names(play):
    _, rows = play("threads")
    assert rows("SELECT count(duration_ns) FROM nvtx WHERE name = 'handed over'") == [(4,)]
    assert rows("SELECT count(duration_ns) FROM nvtx JOIN thread USING (thread, name) GROUP BY name") == [(2000,)] * 4


def test_past_the_bound_ranges_are_counted_and_those_kept_still_end(play):
    printed, rows = play("flood")
    ((kept, ended),) = rows("SELECT count(*), count(duration_ns) FROM nvtx")
    assert printed == [0]
    assert 200_000 < kept == ended < 300_000
    assert rows("SELECT count FROM loss WHERE name = 'nvtx_ranges'") == [(300_001 - kept,)]


def test_misuse_is_harmless(play):
    printed, rows = play("unbalanced")
    assert printed == [4999]
    assert rows("SELECT count(*), count(duration_ns) FROM nvtx") == [(4096, 0)]
    assert rows("SELECT count FROM loss WHERE name = 'nvtx_ranges'") == [(5000 - 4096,)]


def test_a_forked_child_has_only_its_own_ranges(play):
    _, rows = play("forked")
    assert rows("SELECT name FROM nvtx") == [("child",)]


@needs_plain_probe  # A sanitizer's own allocator can hang in such a child.
def test_a_child_forked_while_a_name_is_registered_can_register_its_own(play):
    printed, _ = play("registering")
    assert printed == [100]


def test_a_watched_range_reports_its_start_and_end(play):
    printed, _ = play("watched")
    assert printed == [1, -1, 0]


def test_the_agent_leaves_no_trace_of_a_process_that_never_starts_cuda(tmp_path):
    assert run(TESTING / "nvtx_host", "flood", cwd=tmp_path, NVTX_INJECTION64_PATH=str(AGENT)) == "0\n"
    assert list(tmp_path.iterdir()) == []
