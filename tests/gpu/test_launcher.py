"""`memtoll doctor` and `memtoll run` on a GPU."""

import json
import os
import shlex
import sys

import pytest

from support.capture import captures_in
from support.containers import assert_whole
from support.fake import wait_until
from support.gpu import needs_gpu, program
from support.product import memtoll, report

pytestmark = needs_gpu

# Keeps a context open for long enough that the launcher looks at it.
HOLDS_GPU = """
import ctypes, time
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
time.sleep(1.5)
"""


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return {**os.environ, "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture(scope="module")
def diagnosis(env, tmp_path_factory):
    return json.loads(memtoll("doctor", "--format", "json", tmp_path_factory.mktemp("out"), env=env).stdout)


def test_the_doctor_passes_its_self_test(diagnosis):
    statuses = {check["name"]: check["status"] for check in diagnosis["checks"]}
    assert (statuses["self-test"], statuses["overhead"]) == ("ok", "ok"), diagnosis
    assert {"driver_version", "cupti_version", "cupti_path"} <= diagnosis["machine"].keys()
    assert {"name", "uuid", "link", "addressing"} <= diagnosis["gpus"][0].keys()


def test_a_run_gets_the_measured_rates(diagnosis, env, tmp_path):
    printed = memtoll("run", "-o", tmp_path, "--", program("slow-load"), env=env).stderr
    assert "slow_load.cpp" in printed
    assert_whole(report(tmp_path))
    rates = {key: value for key, value in diagnosis["gpus"][0].items() if key.endswith("_rate")}
    assert len(rates) == 7 and rates.items() <= captures_in(tmp_path / "run-0001")[0].device(0).items()


def test_no_visible_gpu(tmp_path):
    printed = memtoll("doctor", tmp_path, status=1, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}).stdout
    assert "CUDA_ERROR_NO_DEVICE" in printed


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ("-u CUDA_INJECTION64_PATH", "environment_cleared"),
        ("CUDA_INJECTION64_PATH=/gone/libmemtoll.so", "agent_not_visible"),
    ],
)
def test_a_missed_worker_is_named(tmp_path, change, code):
    worker = shlex.join([sys.executable, "-c", HOLDS_GPU])
    memtoll("run", "-o", tmp_path, "--", "sh", "-c", f"env {change} {worker} & {worker}; wait")
    first = report(tmp_path)["not_seen"][0]
    assert (first["code"], first["what"]) == (code, "everything in 1 of 2 processes")


def test_a_worker_outlives_its_shell(tmp_path):
    os.mkfifo(tmp_path / "gate")
    worker = f"(read line < gate; {shlex.quote(str(program('slow-load')))}; touch done) >/dev/null 2>&1 &"
    memtoll("run", "-o", "out", "--", "sh", "-c", worker, cwd=tmp_path)
    (tmp_path / "gate").write_text("\n")
    wait_until((tmp_path / "done").exists)
    assert_whole(report(tmp_path / "out"))
