"""Python frames, from every interpreter that can be found. MEMTOLL_TEST_PYTHONS lists more, separated by colons."""

import json
import re
import sys
from pathlib import Path

import pytest

from support.product import ROOT
from support.stacks import (
    LINK_PROBE,
    PROBE,
    SUPPORTED,
    frames_by_stack,
    interpreter,
    needs_plain_probe,
    query,
    run,
    sites,
    store_names,
)

pytestmark = needs_plain_probe
HOST = Path(__file__).with_name("python_host.py")


@pytest.mark.parametrize("version", SUPPORTED)
def test_each_stack_equals_the_interpreters_own_traceback(version, tmp_path):
    capture = tmp_path / "capture.sqlite"
    made = json.loads(run(interpreter(version), HOST, PROBE, capture))
    stacks = frames_by_stack(capture, "function, file, line", "python")
    assert len(made) == 1607
    for stack, traceback in made:
        assert stacks[stack] == [tuple(frame) for frame in traceback]

    store_names(capture)
    assert {(site["file"], site["function"]) for site in sites(capture, "cudaMemcpy")[1:]} == {(str(HOST), "call")}


@pytest.mark.parametrize("version", ["3.8", "3.13t", "3.14t", "3.15t"])
def test_other_interpreters_keep_native_frames_and_say_why(version, tmp_path):
    capture = tmp_path / "capture.sqlite"
    run(interpreter(version), HOST, PROBE, capture)
    assert query(capture, "SELECT DISTINCT language FROM stack_frame") == [("native",)]
    ((detail,),) = query(capture, "SELECT detail FROM loss WHERE name = 'stacks'")
    assert version.rstrip("t") in detail


def test_calls_from_a_native_thread_and_after_shutdown_have_no_python_frames(tmp_path):
    source, library, capture = tmp_path / "late.cpp", tmp_path / "late.so", tmp_path / "capture.sqlite"
    source.write_text(f"""#include <pthread.h>
        #include "probe.h"
        void* work(void*) {{ probe_call(0); return nullptr; }}
        extern "C" void on_thread() {{ pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0); }}
        struct Late {{ ~Late() {{ probe_call(0); probe_write("{capture}"); }} }} late;""")
    run("c++", "-shared", "-fPIC", "-pthread", source, "-o", library, *LINK_PROBE)
    run(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library}').on_thread()")
    assert query(capture, "SELECT count(DISTINCT stack_id), max(language) FROM stack_frame") == [(2, "native")]


# Its handler is registered before the agent's, and so runs after it.
DAEMON = """import atexit, ctypes, queue, sys, threading
probe = ctypes.CDLL(sys.argv[1])
asked, answers = queue.Queue(), queue.Queue()
def call():
    return probe.probe_call(ctypes.c_int64(10**9))
def serve():
    while asked.get():
        answers.put(call())
def both():
    asked.put(True)
    print(answers.get(), call())
    probe.probe_write(sys.argv[2].encode())
atexit.register(both)
threading.Thread(target=serve, daemon=True).start()
both()
"""


@pytest.mark.parametrize("version", SUPPORTED)
def test_once_shutdown_has_begun_only_its_own_thread_reads_frames(version, tmp_path):
    capture = tmp_path / "capture.sqlite"
    printed = run(interpreter(version), "-c", DAEMON, PROBE, capture)
    with_python = {stack for (stack,) in query(capture, "SELECT stack_id FROM stack_frame WHERE language = 'python'")}
    assert [int(stack) in with_python for stack in printed.split()] == [True, True, False, True]


def offsets_in_headers(minor):
    """C expressions in the order of PythonLayout's members."""

    def at(struct, *members):
        return [f"offsetof({struct}, {member})" if member else "-1" for member in members]

    if minor < 11:
        thread = at("PyThreadState", "frame", None)
        frame = at("PyFrameObject", "f_back", "f_code", "f_lasti", None)
    elif minor < 13:
        thread = at("PyThreadState", "cframe") + at("_PyCFrame", "current_frame")
        frame = at("_PyInterpreterFrame", "previous", "f_code", "prev_instr", "owner")
    else:
        thread = at("PyThreadState", "current_frame", None)
        frame = at("_PyInterpreterFrame", "previous", "f_executable", "instr_ptr", "owner")
    size = ["sizeof(PyCodeObject)"] if minor < 11 else at("PyCodeObject", "co_code_adaptive")
    newer = [
        "co_linetable" if minor > 9 else "co_lnotab",
        minor > 10 and "_co_firsttraceable",
        minor > 11 and "co_version",
    ]
    code = at("PyCodeObject", "co_firstlineno", "co_filename", "co_name", *newer)
    if minor < 13:
        interpreter_state = at("PyInterpreterState", "tstate_head" if minor < 11 else "threads.head", "gc")
        interpreter_state += at("struct _gc_runtime_state", "collecting")
    else:
        published = "interpreter_state.threads_head", "interpreter_state.gc", "gc.collecting"
        interpreter_state = at("_Py_DebugOffsets", *published)
    return [
        "PY_MINOR_VERSION",
        *thread,
        *frame,
        *size,
        *code,
        "sizeof(PyASCIIObject)",
        "sizeof(PyCompactUnicodeObject)",
        *at("PyThreadState", "thread_id", minor > 11 and "_status"),
        *interpreter_state,
    ]


@pytest.mark.parametrize("version", SUPPORTED)
def test_the_layout_is_that_of_the_headers(version, tmp_path):
    include = Path(run(interpreter(version), "-c", "import sysconfig; print(sysconfig.get_path('include'))").strip())
    if not (include / "Python.h").exists():
        pytest.skip(f"CPython {version} has no headers here")
    minor = int(version[2:])
    header = "frameobject" if minor < 11 else "internal/pycore_frame" if minor < 14 else "internal/pycore_interpframe"
    table = (ROOT / "agent/stacks/python_layout.hpp").read_text()
    row = re.search(rf"{{ ?({minor},.*)}}", table).group(1).split(",")
    checks = [
        f'_Static_assert({name} == {value}, "");' for name, value in zip(offsets_in_headers(minor), row, strict=True)
    ]
    source = tmp_path / "layout.c"
    headers = ["Python", "stddef", header, "internal/pycore_interp", "internal/pycore_runtime"]
    source.write_text("\n".join([*(f"#include <{name}.h>" for name in headers), *checks]))
    run("cc", "-fsyntax-only", "-DPy_BUILD_CORE", f"-I{include}", source)
