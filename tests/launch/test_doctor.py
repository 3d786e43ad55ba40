"""`memtoll doctor` on the fake driver, with the real agent in its self-test."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from support import fake
from support.capture import captures_in
from support.product import MEMTOLL, memtoll
from support.sampling import require_seccomp

pytestmark = fake.needs_fake

NARROW_LINK = {
    "nvmlDeviceGetMaxPcieLinkGeneration": "4",
    "nvmlDeviceGetCurrPcieLinkWidth": "8",
    "nvmlDeviceGetGpuMaxPcieLinkGeneration": "5",
    "nvmlDeviceGetMaxPcieLinkWidth": "16",
}


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {
        "PATH": os.environ["PATH"],
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "LD_LIBRARY_PATH": str(fake.DRIVER.parent),
        "MEMTOLL_CUPTI": str(fake.CUPTI),
    }


def doctor(env, *arguments, status=0, setup="", **more):
    done = memtoll(
        "doctor", "--format", "json", *arguments, status=status, env={**env, "FAKE_CUDA_SETUP": setup, **more}
    )
    result = json.loads(done.stdout)
    assert result["can_record"] == (status == 0)
    assert all(check["fix"] for check in result["checks"] if check["status"] != "ok")
    return result


def said(result, name, status):
    return " ".join(
        f"{c['message']} {c['fix']}" for c in result["checks"] if (c["name"], c["status"]) == (name, status)
    )


def test_a_sound_machine(env, tmp_path):
    result = doctor(env, setup="set gpus=2")
    assert {check["status"] for check in result["checks"]} <= {"ok", "warning"}
    assert said(result, "self-test", "ok") and said(result, "overhead", "ok")
    machine = result["machine"]
    assert (machine["kernel"], machine["page_size"]) == (os.uname().release, os.sysconf("SC_PAGE_SIZE"))
    assert (machine["driver_version"], machine["cupti_version"]) == ("580.65.06", 130001)
    assert [gpu["device"] for gpu in result["gpus"]] == [0, 1]
    gpu = result["gpus"][0]
    assert (gpu["uuid"], gpu["addressing"]) == ("GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf", "none")
    for kind, most in (("pinned", 64.1e9), ("pageable", 8.01e9), ("untouched", 8.01e9)):
        assert 0 < gpu[f"{kind}_htod_rate"] <= most and 0 < gpu[f"{kind}_dtoh_rate"] <= most
    assert gpu["pinning_rate"] > 0 and gpu["multiprocessors"] == 132
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_it_prints_what_forums_ask_for(env, form):
    folder = "a|b<i>\x1b"
    text = memtoll("doctor", "--format", form, folder, env={**env, **NARROW_LINK}).stdout
    labels = "OS,Kernel,Driver,CUPTI,Fake GPU,PCIe 4 x8,Addressing,IOMMU,NUMA,Page size,Huge pages,Memlock,Container"
    assert [label for label in labels.split(",") if label not in text] == []
    assert "a0a1a2a3" not in text and "\x1b" not in text
    assert (r"a\|b\<i\>" if form == "markdown" else "a|b<i>") in text


def test_runs_get_the_saved_rates(env, tmp_path):
    def recorded_gpu():
        memtoll("run", "--", fake.HOST, input="copy", env=env)
        (capture,) = captures_in(max(tmp_path.glob("memtoll-out/run-*")))
        return capture.device(0)

    assert "pinned_htod_rate" not in recorded_gpu()
    measured = doctor(env, **NARROW_LINK)["gpus"][0]
    keys = [key for key in measured if key.endswith("_rate") or key.startswith("pcie_")]
    gpu = recorded_gpu()
    assert len(keys) == 11 and {key: gpu[key] for key in keys} == {key: measured[key] for key in keys}

    (saved,) = (tmp_path / "cache" / "memtoll").iterdir()
    assert saved.name.startswith(socket.gethostname().replace(".", "_"))
    saved.write_text("pinned_dtoh_rate -5\nname evil\npinning_rate 7\npinned_htod_rate 12")
    gpu = recorded_gpu()
    assert ([key for key in gpu if key.endswith("_rate")], gpu["name"]) == (["pinning_rate"], "Fake GPU")


def test_runs_get_the_saved_cost_of_recording(env, tmp_path):
    first, second = doctor(env, setup="set gpus=2")["gpus"]
    keys = [f"{kind}_overhead_ns" for kind in ("launch", "async_copy", "blocking_copy", "wait", "gpu_copy")]
    measured = {key: first[key] for key in keys}
    assert min(measured.values()) == measured["gpu_copy_overhead_ns"] == 0  # The fake GPU always gives the same time.
    assert measured.items() <= second.items()
    memtoll("run", "--", fake.HOST, input="copy", env=env)
    assert measured.items() <= captures_in(tmp_path / "memtoll-out" / "run-0001")[0].device(0).items()


def test_a_sandbox_that_hides_what_threads_wait_for(env, tmp_path):
    require_seccomp(tmp_path / "probe")
    result = doctor(env, setup="forbid close_range ; forbid unshare")
    assert "close_range and unshare failed" in said(result, "host-sampling", "warning")


def test_runs_get_the_link_from_nvml(env, tmp_path):
    memtoll("run", "--", fake.HOST, input="copy", env={**env, **NARROW_LINK})
    gpu = captures_in(tmp_path / "memtoll-out" / "run-0001")[0].device(0)
    assert (gpu["pcie_generation"], gpu["pcie_width"], gpu["pcie_max_width"]) == (4, 8, 16)


@pytest.mark.parametrize(
    ("setup", "name", "words"),
    [
        ("refuse cuInit result=100", "gpu", "CUDA_VISIBLE_DEVICES"),
        ("set gpus=0", "gpu", "No GPU can be used"),
        ("abort", "gpu", "crashed"),
        ("refuse cuptiSubscribe result=39", "cupti", "Another profiler"),
        ("refuse cuMemAlloc result=2", "self-test", "CUDA_ERROR_OUT_OF_MEMORY"),
    ],
)
def test_failures(env, setup, name, words):
    assert words in said(doctor(env, setup=setup, status=1), name, "failed")


@pytest.mark.parametrize(
    ("more", "name", "words"),
    [
        ({"setup": "refuse cuptiActivityConfigureUnifiedMemoryCounter result=30"}, "unified-memory", "peer access"),
        (NARROW_LINK, "link", "can do PCIe 5 x16, but its link is PCIe 4 x8"),
        ({"nvmlDeviceGetVirtualizationMode": "2"}, "virtual-gpu", "virtual GPU"),
        ({"CUDA_INJECTION64_PATH": "/opt/other.so"}, "environment", "/opt/other.so"),
        ({"XDG_CACHE_HOME": "/dev/null"}, "bandwidth", "not saved"),
        ({"setup": "refuse cuModuleLoadData result=221"}, "overhead", "cuModuleLoadData returned an error (221)"),
    ],
)
def test_warnings(env, more, name, words):
    assert words in said(doctor(env, **more), name, "warning")


def test_a_coherent_gpu(env):
    (gpu,) = doctor(env, setup="set coherent=1", nvmlDeviceGetC2cModeInfoV="1", **NARROW_LINK)["gpus"]
    assert (gpu["link"], gpu["addressing"]) == ("nvlink-c2c", "ats") and "pcie_width" not in gpu


def test_a_hung_driver(env):
    assert "no answer came for 1 s" in said(doctor(env, "--timeout", 1, setup="hang cuInit", status=1), "gpu", "failed")
    assert "--timeout" in memtoll("doctor", "--timeout", 0, status=2).stderr


def test_no_driver(env, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    result = doctor(env, LD_LIBRARY_PATH=str(tmp_path), status=1)
    assert "No GPU" in said(result, "gpu", "failed") and "--gpus all" in said(result, "gpu", "failed")
    assert result["gpus"] == [] and "kernel" in result["machine"]


def test_several_faults_at_once(env):
    unseen = {"MEMTOLL_CUPTI": "/gone/libcupti.so", "CUDA_INJECTION64_PATH": "/gone/libmemtoll.so"}
    result = doctor(env, "/dev/null/out", status=1, **unseen)
    assert "/dev/null/out is not writable" in said(result, "output", "failed")
    assert "not visible here" in said(result, "environment", "failed")
    assert "found no CUPTI" in said(result, "cupti", "failed")


@pytest.mark.parametrize(("agent", "name", "words"), [(None, "agent", "is not in"), ("junk", "self-test", "not load")])
def test_a_broken_installation(env, tmp_path, agent, name, words):
    (tmp_path / "bin").mkdir()
    program = shutil.copy(MEMTOLL, "bin")
    if agent:
        (tmp_path / "bin" / "libmemtoll.so").write_text(agent)
    done = subprocess.run([program, "doctor", "--format", "json"], env=env, capture_output=True, check=False)
    assert done.returncode == 1 and words in said(json.loads(done.stdout), name, "failed")
