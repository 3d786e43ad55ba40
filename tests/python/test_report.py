"""memtoll.report() and `python -m memtoll`, which need no agent."""

from pathlib import Path

import pytest

from support import browser
from support.gpu import HAS_GPU
from support.product import AGENT, ROOT, memtoll
from support.tools import require

EXAMPLE = ROOT / "examples/slow-load.sqlite"


def test_the_typed_report_mirrors_the_json(installed):
    installed.script(f"""
        import dataclasses, json
        report = memtoll.report("{EXAMPLE}")
        plain = lambda value: json.loads(json.dumps(value, default=dataclasses.asdict))
        assert report.findings and isinstance(report.findings[0].site.line, int)
        for name in [field.name for field in dataclasses.fields(report) if not field.name.startswith(("_", "json"))]:
            assert plain(getattr(report, name)) == report.json[name], name
    """)


def test_printing_gives_the_text_report_with_its_filters(installed):
    printed = installed.script(f"\nprint(memtoll.report('{EXAMPLE}', start='300ms', device=[0]))").stdout
    assert printed == memtoll("report", "--from", "300ms", "--device", 0, EXAMPLE, cwd=installed.folder).stdout


def test_the_page_is_only_an_attribute_of_a_sandboxed_frame(installed):
    installed.script(f"""
        import html.parser
        report, tags = memtoll.report("{EXAMPLE}"), []
        parser = html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
        parser.feed(report._repr_html_())
        [(tag, attributes)] = tags
        assert (tag, attributes["sandbox"], attributes["srcdoc"]) == ("iframe", "allow-scripts", report.html())
    """)


def test_the_framed_page_draws_its_charts_and_cannot_reach_the_notebook(installed, tmp_path):
    require(not browser.missing(), "Chromium, chromedriver or Selenium")
    frame = installed.script(f"\nprint(memtoll.report('{EXAMPLE}')._repr_html_())").stdout
    (tmp_path / "notebook.html").write_text("<meta charset=utf-8>" + frame, encoding="utf-8")
    with browser.chromium() as driver:
        driver.get((tmp_path / "notebook.html").as_uri())
        driver.switch_to.frame(0)
        driver.implicitly_wait(120)  # It only ends a hang.
        assert driver.find_elements("css selector", "#timeline canvas")
        assert driver.execute_script("try { parent.document } catch (error) { return error.name }") == "SecurityError"


def test_bad_input_raises_the_programs_own_message(installed):
    stderr = installed.script("\nmemtoll.report('--missing')", status=1).stderr
    assert "Error: " in stderr and str(installed.folder / "--missing") in stderr


def test_python_m_is_the_command(installed):
    assert installed.python("-m", "memtoll", "--version").stdout == memtoll("--version").stdout
    installed.python("-m", "memtoll", "check", "--max-pageable-bytes", 0, EXAMPLE, status=1)


def test_every_public_name_exists(installed):
    installed.script("\nfrom memtoll import *\nassert not hasattr(memtoll, 'nothing')")


@pytest.mark.skipif(HAS_GPU or not Path(AGENT).exists(), reason="it needs an agent, and no GPU")
def test_without_a_gpu_the_block_runs(installed):
    printed = installed.script("\nwith memtoll.record() as run: print('ran')\nprint(run.report)", LD_LIBRARY_PATH=None)
    assert printed.stdout.startswith("ran\nThis block was not recorded: this machine has no NVIDIA driver")
