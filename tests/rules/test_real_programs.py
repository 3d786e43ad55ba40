"""The loops of real programs, against the steps and times that the programs counted themselves."""

import json
import lzma

import pytest

from support.product import SHARED, report

CAPTURES = SHARED / "programs" / "captures"
NAMES = sorted(path.name.removesuffix(".sqlite.xz") for path in CAPTURES.glob("*.sqlite.xz"))
ABSENT = pytest.param("", marks=pytest.mark.skip(reason="the captures of real programs are absent"))


def findings_of(folder, name):
    if name not in NAMES:
        pytest.skip("the captures of real programs are absent")
    (folder / "run.sqlite").write_bytes(lzma.decompress((CAPTURES / f"{name}.sqlite.xz").read_bytes()))
    return report(folder / "run.sqlite")["findings"]


def test_jax_without_samples_is_suspected_at_the_users_line(tmp_path):
    findings = findings_of(tmp_path, "flax_mlp-slow")
    assert {(each["rule"], each["site"]["line"], each["suspected"]) for each in findings} == {
        (rule, 38, True) for rule in ("sync-readback", "pageable-copy", "gpu-idle")
    }


def test_jax_is_not_told_to_send_ahead_when_it_does(tmp_path):
    assert "pageable-copy" not in [each["rule"] for each in findings_of(tmp_path, "flax_mlp-fixed")]


def test_a_copy_without_a_fix_stays_out_of_a_bundle_of_switches(tmp_path):
    bundle = findings_of(tmp_path, "hf_trainer-slow")[1]
    assert (bundle["details"]["switch"], bundle["other_rules"]) == ("trainer_non_blocking", ["sync-readback"])
    assert "logging_steps" in bundle["fix"] and "mean loss" in bundle["trap"]
    assert bundle["trap"].count("At hf_trainer.py:") == 2
    assert not bundle["no_known_fix"] and "the library's" not in bundle["fix"]


def test_a_wait_that_only_a_later_fix_uncovers_is_a_finding(tmp_path):
    rules = [each["rule"] for each in findings_of(tmp_path, "compiled-slow")]
    assert rules == ["pageable-copy", "needless-sync", "sync-readback"]


@pytest.mark.parametrize("name", NAMES or [ABSENT])
def test_a_level_of_the_loop_has_the_programs_steps(tmp_path, name):
    program, version = name.split("-")
    expected = json.loads((CAPTURES / "expected.json").read_text())[program]
    (tmp_path / "run.sqlite").write_bytes(lzma.decompress((CAPTURES / f"{name}.sqlite.xz").read_bytes()))
    result = report(tmp_path / "run.sqlite")
    level, steps = result["loop"], expected["steps"]
    if steps is None:
        assert level is None
        return
    assert sum(part["ns"] for part in result["time"]) == level["duration_ns"]
    while not 0.9 * steps <= level["steps"] <= 1.1 * (steps + expected["warm_up_steps"]):
        level = level["inner"]
    assert level["step_ns"] == pytest.approx(expected[version]["timed_ns"] / steps, rel=0.25)
