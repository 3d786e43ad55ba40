"""`check --max-waits` and `--max-step-waits`: exact counts of the calls that block the host."""

import json

import pytest

from support.product import memtoll
from support.runs import check, lose, record, words
from support.timeline import KIB, MIB, Capture


def item(c, line, host="pageable"):
    c.copy("DtoH", 4, host, line=line)
    c.sync(line=line)


def train(*extras, kernel_us=2000, host_us=100):
    def program(c):
        for _ in range(20):
            c.work(host_us)
            c.kernel(kernel_us, line=5)
            for extra in extras:
                extra(c)

    return program


def waits(*arguments, status=0, limit=1000, flag="--max-waits"):
    (budget,) = check(status, flag, limit, *arguments)["budgets"]
    return budget


CALLS = {
    "stream": (1, lambda c: c.sync(line=7)),
    "device": (1, lambda c: c.device_sync(line=7)),
    "item": (1, lambda c: item(c, 7)),
    "item through pinned memory": (1, lambda c: item(c, 7, "pinned")),
    "item, then a second wait": (2, lambda c: (item(c, 7), c.sync(line=8))),
    "download, then a wait on another line": (2, lambda c: (c.copy("DtoH", 4, "pageable", line=7), c.sync(line=8))),
    "download, then another stream's wait": (2, lambda c: (c.copy("DtoH", 4, "pageable", line=7), c.sync(9, line=7))),
    "download to pageable memory": (1, lambda c: c.copy("DtoH", 4, "pageable", line=7)),
    "download to pinned memory": (0, lambda c: c.copy("DtoH", MIB, "pinned", line=7)),
    "synchronous upload": (1, lambda c: c.copy("HtoD", KIB, "pinned", api="cudaMemcpy", line=7)),
    "large pageable upload": (1, lambda c: c.copy("HtoD", 8 * MIB, "pageable", line=7)),
    "small pageable upload": (0, lambda c: c.copy("HtoD", KIB, "pageable", line=7)),
}


@pytest.mark.parametrize("pace", [{}, {"kernel_us": 1, "host_us": 3000}], ids=["busy", "idle"])
@pytest.mark.parametrize("name", CALLS)
def test_a_call_counts_by_what_it_is_whether_or_not_the_gpu_is_busy(tmp_path, name, pace):
    each, call = CALLS[name]
    capture = record(tmp_path / "run.sqlite", train(call, **pace))
    result = check(0, "--max-waits", 20 * each, "--max-step-waits", each, capture)
    assert [budget["value"] for budget in result["budgets"]] == [20 * each, each]


def test_a_failure_names_every_line_in_every_format(tmp_path):
    capture = record(tmp_path / "run.sqlite", train(*(lambda c, line=line: item(c, line) for line in range(10, 15))))
    sites = waits(capture, status=1, limit=99)["sites"]
    assert [(site["line"], site["value"]) for site in sites] == [(line, 20) for line in range(10, 15)]
    assert sites[0]["held_ns"] == pytest.approx(20 * 2e6, rel=0.05) and 0 < sites[1]["held_ns"] < 1e6
    step = waits(capture, status=1, limit=4, flag="--max-step-waits")["sites"][0]
    assert (step["value"], step["held_ns"]) == (1, pytest.approx(2e6, rel=0.05))
    for form in ("text", "sarif", "junit"):
        printed = words(memtoll("check", "--max-waits", 99, "--format", form, capture, status=1).stdout)
        assert "train.py:14" in printed and printed.count("holding the host for") == 5


def test_suppressions_and_the_config_file(tmp_path):
    capture = record(tmp_path / "run.sqlite", train(lambda c: item(c, 7), lambda c: item(c, ("log.py", "log", 3))))
    config = {"max-waits": 20, "max-step-waits": 1, "suppress": [{"file": "log.py", "reason": "It logs."}]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    budgets = check(0, "--config", tmp_path / "config.json", capture)["budgets"]
    assert [(budget["value"], budget["suppressed"]) for budget in budgets] == [(20, 20), (1, 1)]


@pytest.mark.parametrize("flag", ["--max-waits", "--max-step-waits"])
@pytest.mark.parametrize("loss", ["calls", "gpu_records", "cupti_dropped"])
def test_after_a_loss_it_can_fail_but_not_pass(tmp_path, loss, flag):
    capture = record(tmp_path / "run.sqlite", train(lambda c: item(c, 7)), lose(loss))
    assert waits(capture, status=2, flag=flag)["not_seen"][0]["code"] == loss
    assert waits(capture, status=1, limit=0, flag=flag)["outcome"] == "fail"


@pytest.mark.parametrize("flag", ["--max-waits", "--max-step-waits"])
def test_jax_waits_where_it_cannot_be_counted(tmp_path, flag):
    under = [("native", "Execute", "/venv/lib/python3.12/site-packages/jax_plugins/xla_cuda13/xla_cuda_plugin.so")]
    capture = record(tmp_path / "run.sqlite", train(), kind=Capture, under=under)
    assert waits(capture, status=2, flag=flag)["not_seen"][0]["code"] == "waits_outside_cuda"


def test_a_summary_tells_within_bounds(tmp_path):
    for name, call in (("exact", lambda c: c.sync(line=7)), ("bounds", lambda c: item(c, 7))):
        memtoll("summarize", record(tmp_path / f"{name}.sqlite", train(call)), "-o", tmp_path / name)
    assert waits(tmp_path / "exact", limit=20)["value"] == 20
    assert [waits(tmp_path / "bounds", limit=n, status=s)["value"] for n, s in ((19, 1), (20, 2), (40, 0))] == [
        20,
        None,
        40,
    ]
    waits(tmp_path / "exact", "--suppress", ":train.py:=Known.", limit=0, status=2)
    waits(tmp_path / "exact", flag="--max-step-waits", status=2)


@pytest.mark.parametrize("file", ["memtoll/_recording.py", "_pytest/python.py", "IPython/core/interactiveshell.py"])
def test_what_runs_the_program_is_never_the_line(tmp_path, file):
    runner = [("python", "run", f"/venv/lib/python3.12/site-packages/{file}")]
    capture = record(tmp_path / "run.sqlite", train(lambda c: item(c, 7)), kind=Capture, under=runner)
    (site,) = waits(capture, status=1, limit=0)["sites"]
    assert (site["line"], site["library"]) == (7, None)
