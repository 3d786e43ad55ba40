"""What the HTML report holds, read without a browser."""

import html
import os
import re
import sqlite3
import string

import pytest

from support.pages import LONG_STEP, data_of, events_of, long_steps, made, page_of, preprocessing, repeated, training
from support.product import ROOT, memtoll, report
from support.timeline import MIB, Capture, nanoseconds
from support.unified import BASE, CHUNK, Unified

LEVELS = string.ascii_uppercase + string.ascii_lowercase


def test_a_small_run_has_every_event_and_a_finding_has_only_its_own(tmp_path):
    capture = made(tmp_path / "capture")
    (process,) = data_of(page_of(tmp_path, capture))
    events = events_of(process)
    assert len(events) == process["total"] == 40 * 8
    assert process["binCount"] == 0

    uploads = [event for event in events if event["lane"] == "GPU 0 To GPU"]
    with sqlite3.connect(capture) as database:
        rows = database.execute("SELECT start, duration, bytes FROM raw_op WHERE bytes > 0 ORDER BY start").fetchall()
    assert [(process["origin"] + event["start"], event["length"], event["bytes"]) for event in uploads] == rows
    assert {(event["paint"], event["place"], event["findings"] & 1) for event in uploads} == {
        ("pageable", "train.py:10", 1),
        ("pinned", "train.py:12", 0),
    }
    assert (process["findings"][0]["card"], process["findings"][0]["count"]) == (0, 80)


def test_a_wait_with_no_fix_has_its_events_too(tmp_path):
    def program(capture):
        capture.kernel(100_000, line=5)
        capture.item(line=6)

    (process,) = data_of(page_of(tmp_path, made(tmp_path / "capture", program)))
    named = {event["name"] for event in events_of(process) if event["findings"]}
    assert named == {"cudaMemcpyAsync", "Copy DtoH", "cudaStreamSynchronize"}


def test_the_page_opens_with_the_words_of_the_text_report(tmp_path):
    example = ROOT / "examples" / "slow-load.sqlite"
    page = page_of(tmp_path, example).read_text()
    text = " ".join(memtoll("report", example).stdout.replace("#", "").replace("`", "").split())

    def words(markup):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?code>", "", markup))).split())

    (verdict,), (limit,) = re.findall(r"<h1>(.*?)</h1>", page), re.findall(r"<p id=limit>(.*?)</p>", page)
    (parts,) = re.findall(r"id=parts>.*?<tbody>(.*?)</table>", page)
    assert "Copies that nothing hid" in parts
    assert text.startswith(words(f"{verdict} {limit} {parts}"))
    (not_seen,) = re.findall(r"Not seen</h2>(.*?)</section>", page, flags=re.DOTALL)
    assert "Not seen - " + words(not_seen.replace("</p>\n<p>", " - ")) in text


def test_each_process_has_its_own_step_times(tmp_path):
    made(tmp_path / "a.sqlite", pid=1)
    made(tmp_path / "b.sqlite", lambda capture: training(capture, 25, upload=4 * MIB), pid=2)
    processes = data_of(page_of(tmp_path, tmp_path / "a.sqlite", tmp_path / "b.sqlite"))
    for process, name in zip(processes, "ab", strict=True):
        loop, expected = process["loop"], report(tmp_path / f"{name}.sqlite")["loop"]
        assert (len(loop["times"]), sum(loop["times"])) == (expected["steps"], expected["duration_ns"])
        assert loop["typical"][1] - loop["typical"][0] == expected["step_ns"]


def test_the_typical_step_is_whole_in_each_of_many_processes(tmp_path):
    paths = [repeated(made(tmp_path / f"{pid}.sqlite", pid=pid), 450) for pid in range(1, 5)]
    for process in data_of(page_of(tmp_path, *paths)):
        start, end = process["loop"]["typical"]
        assert process["binCount"] > 0
        assert any(first <= start and end <= last for first, last in process["complete"])


def test_the_typical_step_keeps_every_event_when_the_page_has_no_room_for_all(tmp_path):
    (process,) = data_of(page_of(tmp_path, made(tmp_path / "capture", long_steps)))
    start, end = process["loop"]["typical"]
    events = events_of(process)
    assert len(events) < process["total"]
    assert sum(event["paint"] == "kernel" and start <= event["start"] < end for event in events) == LONG_STEP
    assert any(first <= start and end <= last for first, last in process["complete"])


@pytest.mark.parametrize("processes", [1, 2])
def test_a_line_with_findings_in_two_phases_gives_each_its_own_events(tmp_path, processes):
    def program(capture, more):
        for number in range(5):
            capture.copy("HtoD", (100 + more + 7 * number) * MIB, "pageable", line=10)
        training(capture, upload=(8 + more) * MIB)

    paths = [made(tmp_path / f"{n}.sqlite", lambda c, n=n: program(c, n), pid=n + 1) for n in range(processes)]
    result = report(*paths)
    cards = result["findings"] + result["not_worth_fixing"]
    for process in data_of(page_of(tmp_path, *paths)):
        copies = {}
        for bit, own in enumerate(process["findings"]):
            if (card := cards[own["card"]])["site"]["line"] == 10:
                marked = [event for event in events_of(process) if event["findings"] >> bit & 1]
                copies[card["phase"]] = {event["bytes"] >= 100 * MIB for event in marked}
        assert copies == {"start-up": {True}, "loop": {False}}


def own_code(page):
    (process,) = data_of(page)
    return [(event["name"], event["place"]) for event in events_of(process) if event["lane"].startswith("Host Own")]


def test_a_gap_is_named_after_the_innermost_function_that_takes_most_of_it(tmp_path):
    names = own_code(page_of(tmp_path, preprocessing(tmp_path / "trace.json")))
    assert names.count(("aten::resize", "feed.py:12")) == 5
    assert {name for name, _ in names} == {"step (train.py:3)", "preprocess (feed.py:12)", "aten::resize"}


def test_a_sampled_gap_names_the_users_line_and_the_state(tmp_path):
    def program(c):
        loader = [("python", "wait", "/usr/lib/python3.12/threading.py"), ("python", "get", "/site-packages/feed.py")]
        for _ in range(5):
            c.kernel(1000, line=6)
            times = {"start": nanoseconds(c.now), "duration": 9_000_000}
            c.insert("host", **times, thread=1, state="blocked", cause="lock", stack=c.stack(5, loader))
            c.insert("host", **times, thread=2, state="blocked", cause="sleep", stack=c.stack(30, []))
            c.work(9000)
        c.device_sync(line=9)
        c.source("host_threads")

    page = page_of(tmp_path, made(tmp_path / "capture", program))
    assert own_code(page) == [("get (feed.py:1), blocked on a lock", "train.py:5")] * 5


def test_the_host_code_is_redacted(tmp_path):
    trace = preprocessing(tmp_path / "trace.json", "/home/alice/feed.py(12): load_for_zqalice")
    assert "load_for_zqalice" in page_of(tmp_path, trace).read_text()
    page = page_of(tmp_path, trace, "--redact", env=os.environ | {"USER": "zqalice"})
    assert "load_for_<user> (feed.py:12)" in {event["name"] for event in events_of(data_of(page)[0])}
    assert "alice" not in page.read_text()
    trace = preprocessing(tmp_path / "trace.json", "https://example.org/zqsecret(12): fetch")
    assert "zqsecret" not in page_of(tmp_path, trace, "--redact").read_text()


def test_bandwidth_stands_beside_the_link(tmp_path):
    (process,) = data_of(page_of(tmp_path, made(tmp_path / "capture")))
    rates = {(like["paint"], like["size"], like["copies"]): like["rate"] for like in process["bandwidth"]["sizes"]}
    expected = {("pageable", 8 * MIB, 40): 10e9, ("pinned", MIB, 40): 47.7e9}
    assert rates == pytest.approx(expected, rel=0.01)
    assert process["bandwidth"]["limits"] == [{"label": "PCIe 5 x16", "rate": pytest.approx(63e9, rel=0.01)}]


def test_the_heat_map_loses_no_fault_and_leaves_out_untouched_addresses(tmp_path):
    capture = Unified(tmp_path / "capture")
    far = 1 << 36
    capture.launch((0, 4 * MIB), (far, 4 * MIB))
    capture.wait()
    capture.touch((far, 2 * MIB))
    capture.close()
    heat = data_of(page_of(tmp_path, capture.path))[0]["heat"]
    sums = {layer: sum(numbers[1::2]) for layer, numbers in heat["layers"].items()}
    assert sums == {"gpuFaults": 3 * 8 * MIB // CHUNK, "cpuFaults": 8, "toGpu": 8 * MIB, "toHost": 2 * MIB}
    assert len(heat["rows"]) * heat["rowBytes"] == 8 * MIB
    first_cell = heat["layers"]["cpuFaults"][0]
    assert int(heat["rows"][first_cell // len(heat["columns"])], 16) == BASE + far


def test_a_large_run_is_binned_and_its_close_ups_are_whole(tmp_path):
    capture = repeated(made(tmp_path / "capture"), 600)
    with sqlite3.connect(capture) as database:
        database.execute("UPDATE raw_op SET duration = duration + 777 WHERE call = 1003")
        kernels = database.execute("SELECT start, duration FROM raw_op WHERE bytes = 0 ORDER BY start").fetchall()
    page = page_of(tmp_path, capture)
    (process,) = data_of(page)
    events = events_of(process)
    assert len(events) < process["total"] == 600 * 40 * 7 + 40

    kept = {(process["origin"] + event["start"], event["length"]) for event in events if event["paint"] == "kernel"}
    assert max(kernels, key=lambda kernel: kernel[1]) in kept
    for start, end in process["complete"]:
        inside = {(at, time) for at, time in kernels if start <= at + time - process["origin"] <= end + time}
        assert len(inside) > 100 and inside <= kept
    assert process["complete"]

    (track,) = [track for track in process["tracks"] if track["paint"] == "kernel"]
    runs = re.findall(r"([A-Za-z])(?:\*(\d+)\*)?", track["bins"])
    filled = sum(LEVELS.index(letter) / 51 * (1 + int(more or 0)) for letter, more in runs)
    assert filled * process["length"] / process["binCount"] == pytest.approx(sum(k[1] for k in kernels), rel=0.02)


def test_many_processes_with_long_names_stay_under_five_megabytes(tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    for number in range(10):
        capture = training(Capture(folder / f"{number}.sqlite", file=f"part{number}.py", pid=number + 1), 8 + number)
        for scope in range(3000):
            with capture.range(f"{scope}" + "<" * 300):
                capture.kernel(1)
        capture.close()
    page = page_of(tmp_path, folder)
    assert page.stat().st_size < 5_000_000
    processes = data_of(page)
    assert [process["name"] for process in processes] == [f"process {pid}" for pid in range(10, 2, -1)]
    assert all(process["binCount"] > 0 for process in processes)
    cards = re.findall(r"data-card=(\d+).*?<p class=where>(part\d).py:10", page.read_text())
    assert (str(processes[3]["findings"][0]["card"]), "part6") in cards


def test_a_filter_narrows_the_timeline_too(tmp_path):
    capture = Capture(tmp_path / "capture")
    for scope in "abab":
        training(capture, 5, kernel=f"in_{scope}", scope=scope)
    capture.close()
    (process,) = data_of(page_of(tmp_path, capture.path, "--nvtx", "a"))
    assert [event["name"] for event in events_of(process) if event["paint"] == "kernel"] == ["in_a"] * 10


def test_a_capture_without_events_says_that_there_is_no_timeline(tmp_path):
    page = page_of(tmp_path, made(tmp_path / "capture", lambda capture: capture.source("copies", "cupti_missing")))
    assert data_of(page) == []
    assert "<h2>No timeline</h2>" in page.read_text()
    assert "could not see" in page.read_text()


@pytest.fixture
def quoted(tmp_path):
    """Whether the page quotes line 10 of the file that a capture names."""
    (tmp_path / "project").mkdir()

    def check(named, *arguments, cwd=tmp_path / "project", home="/nowhere"):
        path = tmp_path / "capture"
        path.unlink(missing_ok=True)
        with sqlite3.connect(made(path)) as database:
            database.execute("UPDATE raw_string SET text = ? WHERE text = '/home/user/train.py'", [str(named)])
        page = page_of(tmp_path, path, *arguments, cwd=cwd, env=os.environ | {"HOME": str(home)})
        return "<mark data-line=10>" + html.escape("if text < 10:") in page.read_text()

    return check


def write_source(path, ending="\n"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"\tif text < {number}:{ending}" for number in range(1, 40)))
    return path


def test_source_is_quoted_from_below_the_working_folder(tmp_path, quoted):
    source = write_source(tmp_path / "project" / "train.py", "\r\n")
    assert quoted(source)
    assert re.findall(r"data-line=(\d+)>if text &lt; \1:\n", (tmp_path / "report.html").read_text()) == [
        str(line) for line in range(7, 14)
    ]
    assert quoted("train.py")
    assert not quoted(source, "--no-source")
    assert not quoted(source, "--redact")
    assert not quoted(source, cwd="/")
    assert not quoted(source, cwd=tmp_path, home=tmp_path / "project")
    assert not quoted("/workspace/train.py")
    assert quoted("/workspace/train.py", "--source-root", tmp_path / "project", cwd="/")
    assert quoted(r"C:\work\train.py", "--source-root", ".")


def test_a_capture_cannot_bring_a_private_file_into_the_page(tmp_path, quoted):
    project, outside = tmp_path / "project", write_source(tmp_path / "private" / "keys.py")
    (project / "link.py").symlink_to(outside)
    (project / "notes.py").symlink_to(write_source(project / "notes.txt"))
    os.mkfifo(project / "pipe.py")
    large = write_source(project / "large.py")
    os.truncate(large, 5 << 20)
    hidden = write_source(project / ".secrets" / "keys.py")
    for named in outside, "../private/keys.py", "link.py", "notes.py", "notes.txt", "pipe.py", large, hidden:
        assert not quoted(named), named
        assert not quoted(named, "--source-root", "."), named


def test_a_source_root_that_cannot_serve_is_refused(tmp_path):
    capture = made(tmp_path / "capture")
    absent = memtoll("report", capture, "--format", "html", "--source-root", tmp_path / "absent", status=2)
    assert "absent is none" in absent.stderr
    assert (
        "quote no source" in memtoll("report", capture, "--format", "json", "--source-root", tmp_path, status=2).stderr
    )
