"""Finding CUPTI, saying why there is none, and the capture's name and facts."""

import os
import shutil
import subprocess
import time

import pytest

from support.capture import captures_in
from support.fake import CUPTI, HOST, live, needs_fake, record, wait_until
from support.product import AGENT, not_seen, report

pytestmark = needs_fake
SEARCH = {"MEMTOLL_CUPTI": None}


def assert_declined(run, reason, detail):
    """The program ran on, was told once, and left a capture that says why it is empty."""
    assert run.stdout.endswith("finished\n")
    assert run.stderr.count("memtoll: not recording process") == 1
    assert detail in run.stderr
    assert "Fix: " in run.stderr
    capture = run.capture
    assert capture.rows("SELECT DISTINCT reason FROM source WHERE name <> 'nvtx'") == [(reason,)]
    assert capture.value("SELECT count(*) FROM source") == 14
    assert detail in capture.value("SELECT detail FROM source WHERE name = 'copies'")
    assert capture.info["ending"] == "clean"
    assert capture.rows("SELECT * FROM api_call") == capture.rows("SELECT * FROM recording") == []


@pytest.mark.parametrize(
    ("script", "reason", "detail"),
    [
        ("set version=17", "cupti_too_old", "CUDA 11"),
        ("refuse cuptiSubscribe result=15", "cupti_driver_mismatch", "CUPTI_ERROR_NOT_INITIALIZED (15)"),
        ("refuse cuptiSubscribe result=35", "needs_privilege", "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)"),
        ("refuse cuptiSubscribe result=999", "cupti_failed", "CUPTI_ERROR_UNKNOWN (999)"),
        ("refuse cuptiActivityEnable:1 result=33", "virtual_gpu", "(33)"),
        ("refuse cuptiActivityRegisterCallbacks result=14", "cupti_failed", "CUPTI_ERROR_NOT_COMPATIBLE (14)"),
        (f"other_client {CUPTI}", "cupti_in_use", "MULTIPLE_SUBSCRIBERS"),
    ],
)
def test_a_cupti_that_refuses(tmp_path, script, reason, detail):
    run = record(tmp_path, f"{script}\ncopy\nsay finished")
    assert_declined(run, reason, detail)
    assert run.capture.info["cupti_path"] == str(CUPTI)


@pytest.mark.parametrize(
    ("library", "detail"), [("/nowhere/libcupti.so", "No such file"), ("libm.so.6", "no function")]
)
def test_no_cupti(tmp_path, library, detail):
    assert_declined(record(tmp_path, "copy\nsay finished", env={"MEMTOLL_CUPTI": library}), "cupti_missing", detail)


def test_cupti_11_8_is_declined_although_it_has_the_number_of_12_1(tmp_path):
    run = record(
        tmp_path, "set version=18\ncopy\nsay finished", env={"MEMTOLL_CUPTI": CUPTI.with_name("libcupti.so.11.8")}
    )
    assert_declined(run, "cupti_too_old", "CUDA 11")


def test_an_agent_that_was_refused_lets_go_of_cupti(tmp_path):
    run = record(tmp_path, f"refuse cuptiActivityEnable:1 result=35\ninit\nother_client {CUPTI}")
    assert run.stdout == "other client: 0\n"


def test_one_refused_part_leaves_the_rest(tmp_path):
    script = "refuse cuptiActivityEnable:10 result=14\nrefuse cuptiActivityEnable:22 result=14\ncopy\nkernel count=50"
    capture = record(tmp_path, script).capture
    assert capture.unseen == {"kernels": "cupti_failed", "nvtx": "nvtx_not_injected"}
    assert "Peer copies are missing" in capture.value("SELECT detail FROM source WHERE name = 'copies'")
    assert "Peer copies are missing" in not_seen(report(tmp_path))["copies_in_part"]["reason"]
    assert (capture.value("SELECT count(*) FROM memcpy"), capture.losses) == (1, {})


def test_without_callbacks_copies_are_still_recorded(tmp_path):
    capture = record(tmp_path, "refuse cuptiEnableCallback result=14\ncopy").capture
    assert {capture.unseen[name] for name in ("api_calls", "stacks", "host_faults")} == {"no_subscription"}
    assert capture.rows("SELECT bytes, api FROM memcpy") == [(4096, None)]


def test_an_unknown_newer_cupti_is_used_and_named(tmp_path):
    capture = record(tmp_path, "set version=140100\ncopy").capture
    assert (
        capture.value("SELECT detail FROM source WHERE name = 'copies'") == "CUPTI 140100 is newer than this memtoll."
    )
    assert capture.value("SELECT count(*) FROM memcpy") == 1
    gaps = not_seen(report(tmp_path))
    assert "CUPTI 14.1 is newer" in gaps["cupti_untested"]["reason"] and "copies_in_part" not in gaps


def test_a_newer_cupti_that_refuses_peer_copies_gets_both_entries(tmp_path):
    record(tmp_path, "set version=150000\nrefuse cuptiActivityEnable:22 result=14\nkernel")
    gaps = not_seen(report(tmp_path))
    assert "CUPTI 15.0" in gaps["cupti_untested"]["reason"] and "newer" not in gaps["copies_in_part"]["reason"]
    assert "no_copies" not in gaps


def place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(CUPTI, path)


def test_the_copy_in_the_process_comes_first(tmp_path):
    held = place(tmp_path / "own" / "libcupti.so.13")
    assert record(tmp_path, f"load {held}\ncopy", env=SEARCH).capture.info["cupti_path"] == str(held)


def test_a_wheel_is_searched_newest_first_and_past_a_refusal(tmp_path):
    packages = tmp_path / "env[1]" / "site-packages"
    newer = place(packages / "nvidia/cu13/lib/libcupti.so.13")
    older = place(packages / "nvidia/cuda_cupti/lib/libcupti.so.12")
    (packages / "torch").mkdir()
    start = f"load {shutil.copy(HOST.parent / 'fake' / 'libframework.so', packages / 'torch')}\ncopy"
    assert record(tmp_path / "a", start, env=SEARCH).capture.info["cupti_path"] == str(newer)
    capture = record(tmp_path / "b", f"refuse cuptiSubscribe result=15 times=1\n{start}", env=SEARCH).capture
    assert capture.info["cupti_path"] == str(older)
    assert capture.value("SELECT count(*) FROM memcpy") == 1


def test_facts(tmp_path):
    before = time.time_ns()
    with live(tmp_path, env={"RANK": "5", "WORLD_SIZE": "8", "API_TOKEN": "hunter2-secret"}) as program:
        program.run("set gpus=2 coherent=1\ninit")
        program.wait_for("SELECT count(*) FROM device WHERE key = 'pci_address'", 2)
        assert "ending" not in program.capture.info
        program.finish()
    capture, info = program.capture, program.capture.info
    assert (info["pid"], info["parent_pid"], info["rank"]) == (program.process.pid, os.getpid(), 5)
    assert info["executable"] == info["command"] == str(HOST)
    assert (info["driver_version"], info["cuda_driver_version"], info["cupti_version"]) == ("580.65.06", 13000, 130001)
    assert info["process_start_ns"] <= 0 < info["last_seen_ns"]
    assert before < info["time_origin_ns"] < time.time_ns() - info["last_seen_ns"]
    assert capture.rows("SELECT DISTINCT device FROM device") == [(0,), (1,)]
    assert capture.device(0) == {
        "name": "Fake GPU",
        "uuid": "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf",
        "memory_bytes": 80 << 30,
        "memory_bandwidth": 3_352_320_000_000,
        "copy_engines": 3,
        "multiprocessors": 132,
        "pci_address": "00FF:00:00.0",
        "link": "nvlink-c2c",
        "pageable_memory_access": 1,
        "concurrent_managed_access": 1,
        "uses_host_page_tables": 1,
    }
    assert b"hunter2" not in capture.path.read_bytes()


def test_a_clean_exit_leaves_one_file_that_needs_no_log(tmp_path):
    capture = record(tmp_path / "made" / "on the way", "copy").capture
    assert list(capture.path.parent.iterdir()) == [capture.path]
    assert capture.value("PRAGMA journal_mode") == "delete"
    assert capture.value("SELECT end_ns FROM recording") >= capture.value("SELECT start_ns FROM memcpy")


def test_the_default_folder_is_where_cuda_started(tmp_path):
    record(tmp_path, "init\nchdir /\ncopy", env={"MEMTOLL_OUTPUT": None}, cwd=tmp_path)
    [capture] = captures_in(tmp_path / "memtoll-out")
    assert capture.value("SELECT count(*) FROM memcpy") == 1


def test_a_capture_has_its_schema_as_soon_as_it_has_its_name(tmp_path):
    with live(tmp_path) as program:
        program.send("init")
        assert wait_until(lambda: captures_in(tmp_path), pause=0)[0].info["pid"] == program.process.pid


def test_no_capture_if_cuda_never_starts(tmp_path):
    assert record(tmp_path, "push step\npop", env={"NVTX_INJECTION64_PATH": AGENT}).captures == []


def test_ranges_from_before_cuda_started_are_kept(tmp_path):
    capture = record(tmp_path, "push load\npop\ncopy", env={"NVTX_INJECTION64_PATH": AGENT}).capture
    assert capture.rows("SELECT name, start_ns < 0 FROM nvtx") == [("load", 1)]
    assert capture.unseen == {}


def test_two_processes_with_id_1_share_a_folder(tmp_path):
    container = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*container, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no new namespaces")
    record(tmp_path, "copy", wrapper=container)
    assert [capture.info["pid"] for capture in record(tmp_path, "copy", wrapper=container).captures] == [1, 1]


def test_the_library_exports_its_entry_points_alone():
    symbols = subprocess.run(["nm", "-D", "--defined-only", AGENT], capture_output=True, text=True, check=True).stdout
    assert [line.split()[-1] for line in symbols.splitlines()] == [
        "InitializeInjection",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
        "memtoll_begin_block",
        "memtoll_end_block",
        "memtoll_is_recording",
        "memtoll_start",
        "memtoll_stop",
    ]


def test_the_names_of_gpus_are_stored_and_freed(tmp_path):
    """Under AddressSanitizer, a name that is not freed fails the exit."""
    capture = record(tmp_path, "set excuses_leaks=0 gpus=2\ncopy\nrepeat 3 : stop ; start").capture
    assert capture.rows("SELECT value FROM device WHERE key = 'name'") == 2 * [("Fake GPU",)]
