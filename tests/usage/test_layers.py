"""scripts/check-layers passes on this checkout, and fails on each kind of planted fault."""

import re
import shutil
import subprocess

import pytest

from support.product import ROOT


def check_layers(checkout):
    return subprocess.run([ROOT / "scripts" / "check-layers", checkout], capture_output=True, text=True, check=False)


def test_this_checkout_keeps_to_its_layers():
    done = check_layers(ROOT)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "line", "message"),
    [
        ("analyzer/base/new.hpp", '#include "analyzer/trace/trace.hpp"', "base may not include"),
        ("analyzer/base/new.hpp", '#include "../trace/trace.hpp"', "base may not include"),
        ("analyzer/model/new.cpp", "#include <reports/rule.hpp>", "model may not include"),
        ("analyzer/findings/new.cpp", '#include "analyzer/trace/trace.hpp"', "findings may not include"),
        ("analyzer/record/new.cpp", '#include "analyzer/output/diff.hpp"', "record may not include"),
        ("analyzer/pipeline/new.cpp", 'bool b = rule == "pageable-copy";', "it names a rule"),
        ("reports/rules/new.cpp", "bool b = input.trace.format == Format::nsys;", "file format"),
        ("analyzer/new.cpp", "", "it lies in no layer"),
    ],
)
def test_a_planted_fault_is_named(tmp_path, file, line, message):
    for folder in ("analyzer", "reports"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / file).write_text(line + "\n")
    done = check_layers(tmp_path)
    (fault,) = done.stderr.splitlines()
    assert (done.returncode, fault.startswith(file), message in fault) == (1, True, True)


def test_every_member_that_a_field_list_binds_is_also_visited():
    """The compiler requires that a list binds all members of its type, but not that it then uses each."""
    source = (ROOT / "analyzer" / "findings" / "fields.hpp").read_text()
    lists = re.findall(r"auto& \[(.*?)\] = \w+;(.*?)^}", source, re.DOTALL | re.MULTILINE)
    assert len(lists) == source.count("void fields(") > 0
    for bound, body in lists:
        visited = set(re.findall(r'", (\w+)\);', body))
        if "published" in visited:  # It stands for `details`, with the members that files keep there.
            visited ^= {"published", "details", "library_switch", "former_rules", "idle_for_input"}
        assert set(re.findall(r"\w+", bound)) == visited
