"""Real Julia calls the fake driver, through a small package that stands in for CUDA.jl."""

import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from support.capture import run_recorded
from support.fake import DRIVER, ENVIRONMENT, needs_fake, record
from support.product import ROOT, memtoll, report
from support.stacks import line_of, needs_plain_probe, sites, store_names
from support.tools import require

pytestmark = [needs_fake, needs_plain_probe]
SOURCES = Path(__file__).parent / "julia"
STACKS = SOURCES / "stacks.jl"
UUIDS = {"CUDA": "11111111-1111-4111-8111-111111111111", "Solver": "22222222-2222-4222-8222-222222222222"}
# The agent asks Julia about each address that lies in no binary, and so about that of this CPU fault.
FAULT_IN_NO_BINARY = "copy\num kind=3 value=4096 address=8192"
FRAMES = """SELECT m.bytes, f.function, f.file, f.line, f.module FROM memcpy m JOIN stack_frame f USING (stack_id)
            WHERE f.language = 'julia' AND f.file IS NOT NULL ORDER BY m.bytes, f.depth, f.inline_depth"""


def installations():
    """MEMTOLL_TEST_JULIAS lists programs, divided by colons. Else it is the one from scripts/setup, or on the PATH."""
    listed = [path for path in os.environ.get("MEMTOLL_TEST_JULIAS", "").split(":") if path]
    return listed or [shutil.which("julia", path=ROOT / ".deps" / "julia" / "bin") or shutil.which("julia")]


@pytest.fixture(scope="module", params=installations())
def julia(request, tmp_path_factory):
    """Gives a function that records a script. The packages are installed and precompiled in a depot of their own."""
    require(request.param, "Julia")
    depot = tmp_path_factory.mktemp("depot")
    projects = [depot / "packages" / name / "aB3dE" for name in UUIDS]
    for project, (name, uuid) in zip(projects, UUIDS.items(), strict=True):
        (project / "src").mkdir(parents=True)
        shutil.copy(SOURCES / f"{name}.jl", project / "src")
        needs = "" if name == "CUDA" else f'[deps]\nCUDA = "{UUIDS["CUDA"]}"\n'
        (project / "Project.toml").write_text(f'name = "{name}"\nuuid = "{uuid}"\n{needs}')
    environment = {
        **ENVIRONMENT,
        "FAKE_DRIVER": DRIVER,
        "JULIA_DEPOT_PATH": f"{depot}:",
        "JULIA_LOAD_PATH": ":".join([*map(str, projects), "@stdlib"]),
        "OPENBLAS_NUM_THREADS": 1,
    }

    def run(script, status=0, **variables):
        command = [request.param, "--startup-file=no", "--threads=3", script]
        return run_recorded(command, tmp_path_factory.mktemp("captures"), {**environment, **variables}, status)

    return run


@pytest.fixture(scope="module")
def recording(julia):
    made = julia(STACKS)
    store_names(made.capture.path)
    return made


@pytest.fixture(scope="module")
def site_by_size(recording):
    return {size: site for site in sites(recording.capture.path) for size in site["amounts"]}


def test_each_stack_equals_julias_own_backtrace(recording):
    expected, found = defaultdict(list), defaultdict(list)
    for row in recording.stdout.splitlines():
        size, _, file, line = row.split("\t")
        expected[int(size)].append((Path(file).name, int(line)))
    for size, _, file, line, _ in recording.capture.rows(FRAMES):
        found[size].append((Path(file).name, line or 0))
    assert len(expected) == 21
    # The C library's qsort need not keep a frame pointer, so the frames beyond it may be missing.
    assert found.pop(9)[:2] == expected.pop(9)[:2]
    assert found == expected
    assert recording.capture.losses == {}


def test_frames_come_from_the_compiler_and_from_both_kinds_of_image(recording):
    modules = {function: module and Path(module) for _, function, _, _, module in recording.capture.rows(FRAMES)}
    assert modules["main"] is None
    assert modules["_start"].name == "sys.so"
    assert modules["solve"].parent.name == "Solver"


@pytest.mark.parametrize(
    ("size", "marker", "function"),
    [
        (1, "plain", "main"),
        (2, "inlined", "inlined"),
        (3, "recursive", "descend"),
        (4, "keyword", "with_keyword"),
        (5, "package", "main"),
        (6, "task", None),
        (7, "macro", "main"),
        (8, "through Base", "main"),
        (9, "callback", "compare"),
        (10, "foreign", "on_foreign_thread"),
        (12, "top-level loop", "top-level scope"),
        (41, "threads", None),
        (43, "threads", None),
    ],
)
def test_the_site_is_the_users_line(site_by_size, size, marker, function):
    site = site_by_size[size]
    assert (site["file"], site["line"], site["framework"]) == (str(STACKS), line_of(STACKS, f"# {marker}"), "julia")
    assert function in (None, site["function"])


def test_a_package_gets_its_own_line_and_base_names_the_operation(site_by_size):
    line = line_of(SOURCES / "Solver.jl", "# the library's line")
    assert site_by_size[5]["key"].endswith(f"/packages/Solver/aB3dE/src/Solver.jl:{line}")
    assert [site_by_size[size]["via"] for size in (1, 5, 8)] == ["probe", "probe", "sum"]


def test_an_interpreted_statement_is_told_how_to_get_its_line(site_by_size):
    assert "into a function" in site_by_size[11]["note"]


def test_names_are_found_while_julia_compiles_collects_profiles_and_exits(julia):
    capture = julia(SOURCES / "busy.jl", status=7).capture
    named = {size for size, _, file, _, _ in capture.rows(FRAMES) if file.endswith("busy.jl")}
    assert named == {*range(1, 101), 1000}
    assert capture.info["ending"] == "clean"


def test_who_pinned_in_vain_is_told_why(julia):
    script = SOURCES / "pinned_in_vain.jl"
    folder = julia(script).folder
    findings = [each for each in report(folder)["findings"] if each["rule"] in ("pageable-copy", "demand-paged-copy")]
    by_line = {each["site"]["line"]: each for each in findings}
    upload, download = (by_line[line_of(script, marker)] for marker in ("# uploads", "# downloads"))
    for finding in upload, download:
        assert f"pins memory already, at pinned_in_vain.jl:{line_of(script, '# pins')}" in finding["fix"]
        assert "CUDA.pin" not in finding["fix"]
    assert "A slice" in upload["fix"]
    assert "copyto!" not in upload["fix"]
    assert "`copyto!(host, array)`" in download["fix"]
    text = memtoll("report", folder).stdout
    assert "result = Array(array)" in text
    assert f"Solver.jl:{line_of(SOURCES / 'Solver.jl', '# reads back')} in converged, through Array" in text
    assert "converged(array) = isempty(Array(array))" in text


def pretend_julia(folder, version, look_up):
    """A library to preload, with a version and the C statements of its look-up."""
    source = f"""#include <stdlib.h>
        #include <unistd.h>
        const char* jl_ver_string(void) {{ return "{version}"; }}
        void jl_getFunctionInfo(void) {{ {look_up} }}"""
    library = folder / "libpretend.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    return library


@pytest.mark.parametrize("version", ["1.9.4", "1.13.0", "1.12.0-DEV.1"])
def test_another_version_is_not_asked_and_the_report_says_so(tmp_path, version):
    run = record(tmp_path, FAULT_IN_NO_BINARY, {"LD_PRELOAD": pretend_julia(tmp_path, version, "abort();")})
    assert run.capture.rows("SELECT address FROM raw_frame WHERE module = 0") == [(4096,)]
    assert f"1.10 to 1.12, and this is {version}." in " ".join(memtoll("report", run.capture.path).stdout.split())


def test_the_sites_of_another_version_say_why_they_lack_the_users_line(julia, tmp_path):
    run = julia(SOURCES / "pinned_in_vain.jl", LD_PRELOAD=pretend_julia(tmp_path, "1.13.0", "abort();"))
    found = sites(run.capture.path)
    assert found
    assert all("and this is 1.13.0." in site["note"] for site in found)


def test_a_look_up_that_hangs_costs_only_the_names(tmp_path):
    library = pretend_julia(tmp_path, "1.12.0", "for (;;) pause();")
    capture = record(tmp_path, FAULT_IN_NO_BINARY, {"LD_PRELOAD": library}).capture
    assert capture.rows("SELECT language FROM raw_frame WHERE module = 0") == [("native",)]
    assert (capture.value("SELECT count(*) FROM memcpy"), capture.info["ending"]) == (1, "clean")
