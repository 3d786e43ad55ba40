"""A finding names the user's line, and the library's line that made the call."""

import gzip
import json
import os
import subprocess
import sys

import pytest

from support.cases import analyze, only
from support.libraries import BOOL, ITEM, PACKAGES, package
from support.product import SHARED, memtoll, report
from support.runs import check, diff, words
from support.timeline import Capture

MASK = BOOL + package("acme/masks.py", "build", 2)
LOG = BOOL + package("acme/loop/log.py", "note", 40)
FIT = package("acme/trainer.py", "fit", 9)


def stalls(*stacks, line=3, host_us=1000):
    def program(c):
        for _ in range(50):
            for under in stacks:
                c.work(host_us)
                c.kernel(1300, line=2)
                c.item(line=line, under=under)

    return program


def recorded(path, program, **options):
    capture = Capture(path, **options)
    program(capture)
    capture.close()
    return path


def library_of(folder, under):
    return only(analyze(folder, stalls(under)), "sync-readback")["site"]["library"]


def test_the_site_stays_the_users_and_gains_the_librarys_line(tmp_path):
    finding = only(analyze(tmp_path, stalls(MASK + FIT)), "sync-readback")
    assert (finding["site"]["file"], finding["site"]["line"]) == ("/home/user/train.py", 3)
    expected = {"package": "acme", "file": f"{PACKAGES}/acme/masks.py", "line": 2, "function": "build"}
    assert finding["site"]["library"] == expected
    assert "The stall is the library's: acme" in finding["fix"]
    assert (finding["price"], finding["trap"]) == (None, None)


def test_plumbing_is_no_library_line(tmp_path):
    plumbing = package("torch/_tensor.py", "__format__") + package("torch/nn/modules/module.py", "_call_impl")
    plumbing += package("torch/utils/_contextlib.py", "decorate_context")
    assert library_of(tmp_path, ITEM) is None
    assert library_of(tmp_path, ITEM + plumbing) is None
    assert library_of(tmp_path, ITEM + plumbing + FIT)["function"] == "fit"


def test_a_comprehension_goes_by_its_function_and_generated_methods_are_not_the_users(tmp_path):
    under = ITEM + package("acme/a.py", "<genexpr>", 5) + package("acme/a.py", "total", 5)
    finding = only(analyze(tmp_path, stalls([*under, ("python", "__init__", "<string>")])), "sync-readback")
    assert (finding["site"]["line"], finding["site"]["library"]["function"]) == (3, "total")


def test_an_installed_command_gets_its_librarys_switch(tmp_path):
    class Installed(Capture):
        def python_frame(self, function, file, line):
            own = file.startswith("/home/user")
            return super().python_frame(*(("<module>", "/venv/bin/acme", 8) if own else (function, file, line)))

    capture = Installed(tmp_path / "run.sqlite")
    stalls(BOOL + package("transformers/trainer.py", "_run_epoch", 1847) + FIT)(capture)
    capture.close()
    finding = only(report(tmp_path / "run.sqlite"), "sync-readback")
    site = finding["site"]
    assert (site["line"], site["library"]["line"], site["library"]["package"]) == (1847, 1847, "transformers")
    assert finding["details"]["switch"] == "keep_bad_losses"


def test_the_callers_are_those_of_most_calls_and_not_the_warm_ups(tmp_path):
    def program(c):
        under = [*ITEM, ("python", "train", "/home/user/loop.py", 7)]
        for step in range(50):
            c.work(1000)
            c.kernel(1300, line=2)
            c.item(line=20 if step < 3 else 21, under=under)

    site = only(analyze(tmp_path, program), "sync-readback")["site"]
    assert [frame["line"] for frame in site["stack"]][:2] == [7, 21]


def test_one_line_has_a_finding_for_each_library_line(tmp_path):
    findings = analyze(tmp_path, stalls(MASK + FIT, LOG + FIT))["findings"]
    sites = [site for each in findings if not each["suspected"] for site in (each["site"], *each["other_sites"])]
    assert sorted((site["line"], site["library"]["line"]) for site in sites) == [(3, 2), (3, 40)]


@pytest.mark.parametrize("form", ["text", "markdown", "sarif", "junit", "trace"])
def test_every_format_shows_both_lines(tmp_path, form):
    capture = recorded(tmp_path / "run.sqlite", stalls(MASK + FIT))
    if form == "trace":
        text = memtoll("export", capture).stdout
    elif form in ("sarif", "junit"):
        text = memtoll("check", "--max-saving", "1ms", "--format", form, capture, status=1).stdout
    else:
        text = memtoll("report", "--format", form, capture).stdout
    assert "train.py:3" in text
    assert "acme/masks.py:2" in text


@pytest.fixture
def project(tmp_path):
    """A capture, with the files of both its lines on disk, from before the recording."""
    packages = tmp_path / ".venv" / "site-packages"
    (packages / "acme").mkdir(parents=True)
    (packages / "acme" / "masks.py").write_text("def build(mask):\n    if mask.all():\n        pass\n")
    (tmp_path / "train.py").write_text("\n\n    trainer.fit(model)  # ``` \x1b[0m\n")
    for file in packages / "acme" / "masks.py", tmp_path / "train.py":
        os.utime(file, (0, 0))
    under = BOOL + package("acme/masks.py", "build", 2, packages) + package("train.py", "main", 3, tmp_path)
    return recorded(tmp_path / "run.sqlite", stalls(under))


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_both_lines_are_quoted_unless_that_is_turned_off(project, form):
    text = memtoll("report", "--format", form, project, cwd=project.parent).stdout
    assert "trainer.fit(model)  # ``` \\x1b[0m\n" in text
    assert "if mask.all():\n" in text
    assert ("\n  ````\n" in text) == (form == "markdown")
    for flag in "--no-source", "--redact":
        text = memtoll("report", "--format", form, flag, project, cwd=project.parent).stdout
        assert "masks.py:2" in text
        assert "trainer.fit" not in text
        assert "mask.all" not in text


def test_the_page_quotes_the_librarys_line_and_says_so(project):
    done = memtoll("report", "--format", "html", project, cwd=project.parent)
    assert "if mask.all():" in done.stdout
    assert "acme/masks.py" in done.stderr


def test_sarif_quotes_both_lines(project):
    done = memtoll("check", "--max-saving", "1ms", "--format", "sarif", project, status=1, cwd=project.parent)
    (result,) = [each for each in json.loads(done.stdout)["runs"][0]["results"] if each["ruleId"] == "sync-readback"]
    assert result["locations"][0]["physicalLocation"]["region"]["snippet"]["text"].startswith("trainer.fit(model)")
    assert "if mask.all():" in result["message"]["text"]
    assert result["properties"]["library"]["package"] == "acme"
    arguments = "--max-saving", "1ms", "--format", "sarif", "--no-source"
    unquoted = memtoll("check", *arguments, project, status=1, cwd=project.parent).stdout
    assert "trainer.fit(model)" not in unquoted and "mask.all" not in unquoted


def test_a_file_that_changed_after_the_recording_is_not_quoted(project):
    for file in project.parent.rglob("*.py"):
        file.touch()
    text = memtoll("report", project, cwd=project.parent).stdout
    assert "trainer.fit" not in text
    assert "mask.all" not in text
    assert "trainer.fit" in memtoll("report", "--source-root", project.parent, project).stdout


def test_redaction_keeps_only_the_name_of_the_librarys_file(tmp_path):
    under = BOOL + package("acme/masks.py", "build", 2, "/home/alice/venv/site-packages")
    result = report("--redact", recorded(tmp_path / "run.sqlite", stalls(under)))
    library = only(result, "sync-readback")["site"]["library"]
    assert library == {"package": "acme", "file": "masks.py", "line": 2, "function": "build"}
    assert "alice" not in json.dumps(result)


def test_a_pooled_finding_lists_its_places_with_their_shares(tmp_path):
    def program(c):
        for _ in range(50):
            c.kernel(20_000, line=1)
            c.device_sync(line=1)
            for line, kernel_us in (10, 400), (11, 200), (12, 200):
                c.work(600)
                c.kernel(kernel_us, line=2)
                c.item(line=line, under=ITEM)

    capture = recorded(tmp_path / "run.sqlite", program)
    (finding,) = [each for each in report(capture)["findings"] if "pooled_ns" in each["details"]]
    times = {site["line"]: site["pooled_ns"] for site in (finding["site"], *finding["other_sites"])}
    assert sum(times.values()) == finding["details"]["pooled_ns"]
    assert times[10] == pytest.approx(times[11] + times[12], rel=0.05)
    assert "Places 50% at train.py:10, through item() 25% at train.py:11" in words(memtoll("report", capture).stdout)


def as_released(capture, folder):
    """A summary as a release without library lines wrote it."""

    def strip(value):
        if isinstance(value, dict):
            return {key: strip(item) for key, item in value.items() if key not in ("library", "pooled_ns")}
        return [strip(item) for item in value] if isinstance(value, list) else value

    memtoll("summarize", capture, "-o", folder)
    (file,) = folder.iterdir()
    file.write_bytes(gzip.compress(json.dumps(strip(json.loads(gzip.decompress(file.read_bytes())))).encode()))
    return file


def test_a_released_finding_stands_for_all_library_lines_of_its_line(tmp_path):
    baseline = as_released(recorded(tmp_path / "old.sqlite", stalls(BOOL, BOOL)), tmp_path / "baseline")
    now = recorded(tmp_path / "now.sqlite", stalls(MASK, LOG))
    found = [each for each in check(0, "--baseline", baseline, now)["findings"] if not each["suspected"]]
    assert [each["baseline"] for each in found] == ["known", "known"]
    changes = [each for each in diff(baseline, now)["findings"] if (each["before"] or each["after"])["steps"]]
    assert all(each["before"] and each["after"] for each in changes)


def test_another_library_line_is_new_but_one_that_moved_is_not(tmp_path):
    baseline = recorded(tmp_path / "old.sqlite", stalls(MASK))
    moved = recorded(tmp_path / "moved.sqlite", stalls(BOOL + package("acme/masks.py", "build", 70)))
    assert check(0, "--baseline", baseline, moved)["outcome"] == "pass"
    assert check(1, "--baseline", baseline, recorded(tmp_path / "other.sqlite", stalls(LOG)))["outcome"] == "fail"


@pytest.mark.parametrize(("pattern", "status"), [("train.py", 0), ("acme/masks.py", 0), ("acme/", 0), ("masks.py", 1)])
def test_a_suppression_matches_a_library_line_only_by_its_package(tmp_path, pattern, status):
    capture = recorded(tmp_path / "run.sqlite", stalls(MASK))
    result = check(status, "--max-saving", "1ms", "--suppress", f"sync-readback:{pattern}=known", capture)
    assert result["suppressions"][0]["used"] == (status == 0)


def case(folder, name):
    script = SHARED / "cases" / "inputs" / f"{name}.py"
    if not script.exists():
        pytest.skip("the shared cases are absent")
    subprocess.run([sys.executable, "-B", script, folder / "trace.json"], check=True)
    return folder / "trace.json"


def test_a_copy_inside_transformers_is_not_the_users_to_drop(tmp_path):
    finding = only(report(case(tmp_path, "library_frame")), "device-copy")
    assert (finding["site"]["line"], finding["site"]["library"]["line"]) == (28, 18)
    assert "transformers makes this call itself" in finding["fix"]


def test_a_package_is_known_by_its_name_where_paths_are_stripped(tmp_path):
    trace = case(tmp_path, "stripped_paths")
    site = only(report(trace), "pageable-copy")["site"]
    assert (site["file"], site["line"]) == ("train.py", 5)
    assert (site["library"]["package"], site["library"]["line"]) == ("accelerate", 135)
    # Earlier releases took that line for the site.
    assert (
        check(0, "--max-saving", "5ms", "--suppress", "pageable-copy:operations.py=known", trace)["outcome"] == "pass"
    )


def test_ddps_own_copies_get_its_switch(tmp_path):
    result = report(case(tmp_path, "ddp_buffers"))
    (finding,) = [each for each in result["findings"] + result["not_worth_fixing"] if each["rule"] == "small-copies"]
    assert "`broadcast_buffers=False`" in finding["fix"]
    assert "keeps its own buffers" in finding["trap"]
