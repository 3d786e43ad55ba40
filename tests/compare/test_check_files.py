"""The config file, bad arguments, SARIF and JUnit."""

import json
import xml.etree.ElementTree as ET

import pytest

from support.product import memtoll
from support.runs import check, hide, lose, record, uploads
from support.timeline import SOURCES

SLOW, CLEAN = uploads((10, 8)), uploads((10, 8, "pinned"))


def test_a_config_file_with_comments_and_a_flag_over_it(tmp_path):
    record(tmp_path / "ci" / "baseline", CLEAN)
    config = tmp_path / "ci" / "budgets.json"
    text = """{ // The baseline lies beside this file.
      "version": 1, "baseline": "baseline", "max-pageable-bytes": 1e6, "max-blocked-time": "5%",
      "suppress": [{"rule": "pageable-copy", "function": "step", "reason": "Known"}] }"""
    config.write_text(text, encoding="utf-8-sig", newline="\r\n")
    run = record(tmp_path / "run", SLOW)
    assert check(0, run, "--config", config)["budgets"][1]["limit"] == 10**6
    assert check(0, run, "--config", config, "--max-pageable-bytes", 7)["budgets"][1]["limit"] == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("max-pageable-bytes = 5", "line 1"),
        ("{}", "no budget"),
        ("[]", "one object"),
        ("[" * 100_000, "nested too deeply"),
        (" " * 2_000_000, "over 1 MiB"),
        ('{"max-saving": "1s"}\0{', "UTF-8"),
        ('{"max_pageable_bytes": 5}', '"max_pageable_bytes" is unknown'),
        ('{"max-saving": 0, "max-saving": "9s"}', "stands twice"),
        ('{"max-saving": null}', "needs a time"),
        ('{"max-saving": 5}', "needs a time with a unit"),
        ('{"max-um-faults": -1}', "whole number"),
        ('{"max-um-faults": 1e999}', "not valid JSON"),
        ('{"baseline": ""}', "needs text"),
        ('{"version": 2, "later": 1}', "its version is 2"),
        ('{"suppress": {}}', "needs a list"),
        ('{"suppress": [{"rule": "sync-copy"}]}', "suppression 1 needs a reason"),
        ('{"suppress": [{"reason": "x"}]}', "needs a rule, a file or a function"),
        ('{"suppress": [{"rule": "pagable-copy", "reason": "x"}]}', "names no rule"),
        ('{"suppress": [{"file": "a", "line": 3, "reason": "x"}]}', 'unknown key "line"'),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_config_file(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    assert cause in memtoll("check", tmp_path, "--config", tmp_path / "config", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "no budget"),
        (["run", "--suppress", "sync-copy=x"], "no budget"),
        (["--max-saving", "1s"], "PATH is required"),
        (["empty", "--max-saving", "1s"], "holds no capture"),
        (["junk", "--max-saving", "1s"], "junk"),
        (["run", "--baseline", "missing"], "the baseline: missing does not exist"),
        (["run", "--max-pageable-bytes", "0", "--baseline", "junk"], "the baseline"),
        (["run", "--max-saving", "1s", "--baseline", ""], "empty"),
        (["run", "--max-saving", "1s", "--config", ""], "empty"),
        (["run", "--max-saving", "1s", "--max-pageable-bytes", ""], "needs a size"),
        (["run", "--config", "missing"], "cannot be read"),
        (["run", "--config", "empty"], "cannot be read"),
        (["run", "--max-pagable-bytes", "1"], "--max-pagable-bytes"),
        *[
            (["run", f"--max-pageable-bytes={size}"], "needs a size")
            for size in ("-1", "5Q", "1,000", "1.5", "nan", "9e30", "5%")
        ],
        (["run", "--max-blocked-time", "5"], "with a unit"),
        (["run", "--max-saving", "1s", "--suppress", "pageable-copy"], "needs a reason"),
        (["run", "--max-saving", "1s", "--sarif", "x", "--junit", "./x"], "a file of their own"),
        (["run", "--max-saving", "1s", "--sarif", "run"], "left alone"),
        (["run", "--max-saving", "1s", "--junit", "/dev/full"], "cannot write"),
        (["run", "--max-saving", "1s", "--source-root", "missing"], "needs a folder"),
    ],
)
def test_bad_arguments_neither_pass_nor_fail(tmp_path, arguments, cause):
    record(tmp_path / "run", SLOW)
    (tmp_path / "empty").mkdir()
    (tmp_path / "junk").write_text("junk")
    assert cause in memtoll("check", *arguments, status=2, cwd=tmp_path).stderr


def written(folder, status, *arguments):
    memtoll("check", *arguments, "--sarif", "out.sarif", "--junit", "out.xml", status=status, cwd=folder)
    (run,) = json.loads((folder / "out.sarif").read_text())["runs"]
    return run, ET.parse(folder / "out.xml").getroot()


def place(result):
    where = result["locations"][0]["physicalLocation"]
    return where["artifactLocation"]["uri"], where["region"]["startLine"]


def test_sarif_and_junit(tmp_path):
    (tmp_path / "my src").mkdir()
    (tmp_path / "my src" / "a.py").touch()
    known, new, muted = ("my src/a.py", "f", 10), ("my src/a.py", "g", 20), ("my src/a.py", "h", 30)
    baseline = record(tmp_path / "baseline", uploads((known, 8)))
    run = record(tmp_path / "run", uploads((known, 8), (new, 16), (muted, 32)), root="/in/a/container")
    budgets = "--max-pageable-bytes", 0, "--max-um-faults", 0
    sarif, junit = written(tmp_path, 1, run, "--baseline", baseline, *budgets, "--suppress", "::h=Once")
    assert [(each["ruleId"], each["level"], each.get("baselineState"), place(each)) for each in sarif["results"]] == [
        ("pageable-copy", "warning", "unchanged", ("my%20src/a.py", 10)),
        ("pageable-copy", "error", "new", ("my%20src/a.py", 20)),
        ("pageable-copy", "note", "new", ("my%20src/a.py", 30)),
        ("max-pageable-bytes", "error", "new", ("my%20src/a.py", 20)),
    ]
    suppressed = [{"kind": "external", "justification": "Once"}]
    assert [each["suppressions"] for each in sarif["results"]] == [[], [], suppressed, []]
    assert sarif["results"][2]["message"]["text"].startswith("Suppressed (Once).")
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in sarif["results"]}) == 4
    rules = sarif["tool"]["driver"]["rules"]
    assert all(rules[each["ruleIndex"]]["id"] == each["ruleId"] for each in sarif["results"])
    assert rules[0]["help"]["markdown"] == memtoll("explain", "pageable-copy").stdout
    assert [junit.get(name) for name in ("tests", "failures", "errors")] == ["3", "2", "0"]
    assert "a.py:20 in g" in junit.find(".//testcase[@name='baseline']/failure").text


def test_no_result_has_a_baseline_state_unless_all_have(tmp_path):
    baseline = record(tmp_path / "baseline", SLOW, lose("gpu_records"))
    run = record(tmp_path / "run", uploads((10, 8), (20, 32)))
    for more, states in (["--baseline", baseline], ["known", "could_not_tell", None]), ([], [None] * 3):
        results = written(tmp_path, 1, run, "--max-pageable-bytes", 0, *more)[0]["results"]
        assert [each.get("properties", {}).get("baseline") for each in results] == states
        assert not any("baselineState" in each for each in results)


def test_fingerprints_outlast_moved_lines_folders_and_ranks(tmp_path):
    def prints(name, *copies):
        run = record(tmp_path / name, uploads(*copies), root=f"/{name}")
        return [each["partialFingerprints"] for each in written(tmp_path, 0, run, "--max-saving", "9s")[0]["results"]]

    first, second = prints("one", (10, 8), (20, 32))
    assert first != second
    assert prints("two", (31, 32), (45, 8)) == [first, second]


def test_what_could_not_be_told_is_an_error_and_closes_no_alert(tmp_path):
    run = record(tmp_path / "run", hide(*SOURCES, reason="cupti_missing"))
    for path in (run, "missing"):
        written(tmp_path, 0, record(tmp_path / f"good{path == run}", CLEAN), "--max-pageable-bytes", 0)
        sarif, junit = written(tmp_path, 2, path, "--max-pageable-bytes", 0)
        assert (sarif["invocations"][0]["executionSuccessful"], "results" in sarif) == (False, False)
        assert junit.find(".//testcase/error") is not None


def test_text_from_a_capture_stays_text(tmp_path):
    name = '<b a="&">]]>\x1b[2J\x00\uffff\u202e[x](http://y){0}'

    def spoil(c):
        c.db.execute("UPDATE raw_string SET text = text || CAST(x'ffeda080c0' AS TEXT) WHERE text LIKE '%<b%'")

    run = record(tmp_path / "run", uploads((("../<b #?%\n.py", name, 10), 8)), lose("stacks"), spoil)
    sarif, junit = written(tmp_path, 1, run, "--max-saving", 0)
    assert '<b a="&">]]>\\x1b' in junit.find(".//failure").text
    assert junit.find(".//b") is None
    assert place(sarif["results"][0])[0] == "%3Cb%20%23%3F%25%0A.py%FF%ED%A0%80%C0"
    assert "\\[x\\](http://y){{0}}" in sarif["results"][0]["message"]["text"]
    assert "\x1b" not in memtoll("check", run, "--max-saving", 0, status=1).stdout
