"""Made-up programs for the tests of the HTML and Markdown reports, and of --redact."""

import json
import re
import sqlite3

from support.formats import Program, kernel, pytorch_trace, span, write_json
from support.product import memtoll
from support.timeline import MIB, Capture
from support.unified import Unified

LONG_STEP = 33_000  # Kernels.


def training(capture, steps=40, upload=8 * MIB, kernel="work", scope="step"):
    """Finding 1 is the pageable upload at line 10. The pinned one at line 12 is no part of it."""
    for _ in range(steps):
        with capture.range(scope):
            capture.copy("HtoD", upload, "pageable", line=10)
            capture.copy("HtoD", MIB, "pinned", line=12)
            capture.kernel(300, name=kernel, line=20)
            capture.sync(line=30)
    return capture


def long_steps(capture):
    """Three steps, each with more events than a close-up of a finding has room for."""
    for step in range(3):
        with capture.range(f"ProfilerStep#{step}"):
            for _ in range(LONG_STEP):
                capture.kernel(2, line=20)
            capture.sync(line=30)


def preprocessing(path, function="/opt/lib/feed.py(12): preprocess"):
    """A PyTorch trace in which `function` runs for 20 ms of each step, and makes no CUDA call."""
    program, scopes, ms = Program(), [], 1_000_000
    for step, at in enumerate(range(0, 150 * ms, 30 * ms)):
        program.range(f"ProfilerStep#{step}", at, at + 30 * ms)
        program.call("cudaLaunchKernel", at + 20 * ms, at + 20 * ms + 5000, kernel(at + 20 * ms + 9000, at + 30 * ms))
        scopes += [
            span("python_function", "train.py(3): step", at + 1000, at + 29 * ms),
            span("python_function", function, at + 2000, at + 20 * ms - 1000),
            span("cpu_op", "aten::resize", at + ms, at + 15 * ms),
            span("python_function", "monitor.py(8): sleep", at + 2000, at + 19 * ms, thread=2),
        ]
    trace = pytorch_trace(program)
    trace["traceEvents"] += scopes
    return write_json(trace, path)


def made(path, program=training, **options):
    capture = Capture(path, **options)
    program(capture)
    capture.close()
    return path


def repeated(path, times):
    """Makes a closed capture's calls and GPU work happen `times` times in a row."""
    later = "WITH RECURSIVE later(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM later WHERE n + 1 < :times)"
    with sqlite3.connect(path) as database:
        (calls,) = database.execute("SELECT max(id) FROM raw_call").fetchone()
        (period,) = database.execute("SELECT value FROM raw_info WHERE key = 'last_seen_ns'").fetchone()
        for table, call, rest in ("call", "id", "origin, address, amount"), ("op", "call", "shape, bytes"):
            database.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM raw_{table}")
            database.execute(
                f"{later} INSERT INTO raw_{table} SELECT {call} + n * :calls, start + n * :period, duration, {rest} "
                f"FROM later CROSS JOIN first_{table}",
                {"times": times, "calls": calls, "period": period},
            )
        database.execute("UPDATE raw_info SET value = ? WHERE key = 'last_seen_ns'", [times * period])
    return path


def named_all_over(path, name):
    """A capture with `name(place)` in every place from which text reaches a report."""
    facts = ("host", "os", "driver_version", "container", "architecture", "agent_version", "executable")
    capture = Unified(
        path,
        file=f"{name('file')}.py",
        under=[("python", name("function"), f"/opt/{name('module')}.py")],
        command=f"{name('program')} {name('argument')}",
        **{fact: name(fact) for fact in facts},
    )
    capture.device(0, name=name("gpu"))
    capture.source("host_faults", "refused_for_a_new_reason", name("detail"))
    capture.insert("loss", name=name("loss"), count=1, detail=name("lost"))
    training(capture, kernel=name("kernel"), scope=name("range"))
    capture.call(name("api"), time=500)
    capture.allocate(64 * MIB)
    for _ in range(8):
        capture.touch((0, 8 * MIB))
        capture.launch((0, 8 * MIB), name=name("faulting"))
        capture.wait()
    capture.close()
    return path


def page_of(folder, *arguments, **options):
    path = folder / "report.html"
    memtoll("report", "--format", "html", "-o", path, *arguments, **options)
    return path


def data_of(page):
    return json.loads(re.search(r'<script type="application/json"[^>]*>(.*?)</script>', page.read_text())[1])


def events_of(process):
    """Each as a dict, with its track's fields."""
    numbers, start, events = iter(process["marks"]), 0, []
    for kind in numbers:
        track, name, place, has_bytes, waits = process["kinds"][kind]
        start += next(numbers)
        event = {"name": name, "place": place, "start": start, "length": next(numbers)}
        event |= {"bytes": next(numbers) if has_bytes else 0, "waited": next(numbers) if waits else 0}
        track = process["tracks"][track]
        events.append(event | track | {"lane": "{group} {label}".format(**process["lanes"][track["lane"]])})
    return events
