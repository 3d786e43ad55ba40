"""A cached native stack is always the one that unwinding would give."""

import errno

import pytest

from support.product import TESTING
from support.stacks import LINK_PROBE, frames_by_stack, needs_plain_probe, needs_probe, query, run, store_names

pytestmark = needs_probe


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "capture.sqlite"


def play(scene, capture, *more, **options):
    lines = run(TESTING / "native_host", scene, capture, *more, **options).splitlines()
    return [(label, int(number)) for label, number in map(str.split, lines)]


def functions(capture):
    store_names(capture)
    return frames_by_stack(capture, "coalesce(function, '')")


@pytest.mark.parametrize(("scene", "calls"), [("paths", 20_000), ("threads", 12_000), ("fibers", 6000), ("signals", 2)])
def test_each_call_gets_the_path_that_led_to_it(capture, scene, calls):
    made = play(
        scene, capture, TSAN_OPTIONS="report_signal_unsafe=0"
    )  # One scene allocates in a handler that it raised.
    paths = {
        stack: "".join(name[-1] for name in reversed(names) if name.startswith("step_"))
        for stack, names in functions(capture).items()
    }
    assert len(made) == calls
    assert [(path, paths.get(stack)) for path, stack in made if paths.get(stack) != path] == []
    assert len(set(made)) == len({path for path, _ in made}), "one stack got two ids"


def test_a_stack_reaches_main(capture):
    _, stack = play("paths", capture)[0]
    assert "main" in functions(capture)[stack]


@needs_plain_probe  # A sanitizer's own allocator can hang in such a child.
def test_a_child_forked_beside_a_busy_thread_inherits_no_lock_and_learns_no_stack(capture):
    assert play("forks", capture) == [("status", 0)] * 30


def test_endless_new_stacks_are_refused_and_counted(capture):
    results = dict(play("flood", capture))
    refused = results["without"] + (results["long"] == 0)
    assert query(capture, "SELECT count FROM loss WHERE name = 'stacks'") == [(refused,)]


def test_errno_is_left_alone(capture):
    assert play("errno", capture) == [("errno", errno.EDOM)]


@needs_plain_probe
def test_a_thread_learns_a_stack_without_entering_the_loader(capture):
    results = dict(play("loader", capture))
    assert "step_w" in functions(capture)[results["stack"]]
    assert results["calls"] == 0


@needs_plain_probe
@pytest.mark.parametrize("scene", ["reloads", "dlmopen"])
def test_a_library_loaded_in_the_place_of_another_has_its_own_stacks(capture, tmp_path, scene):
    source = tmp_path / "plugin.cpp"
    source.write_text('#include "probe.h"\nextern "C" unsigned entry() { return probe_call(1000000000); }\n')
    for name in "one.so", "two.so":
        run("c++", "-shared", "-fPIC", source, "-o", tmp_path / name, *LINK_PROBE)
    made = play(scene, capture, *["./one.so", "./two.so"] * 10, cwd=tmp_path)
    modules = frames_by_stack(capture, "module")
    assert [modules[stack][0] for _, stack in made] == [str(tmp_path / "one.so"), str(tmp_path / "two.so")] * 10


@pytest.mark.parametrize(("scene", "unnamed"), [("fault", [(None,)]), ("fault_in_loader", [])])
def test_the_code_of_a_cpu_fault_is_named(capture, scene, unnamed):
    play(scene, capture)
    store_names(capture)
    sql = "SELECT function FROM raw_code LEFT JOIN raw_symbol USING (frame) ORDER BY pc"
    assert query(capture, sql) == [*unnamed, ("step_b",)]
