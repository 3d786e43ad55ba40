"""The HTML report in Chromium, and the tests marked `in_both_browsers` in Firefox too."""

import json
import lzma
import re

import pytest

from support import browser
from support.pages import long_steps, made, named_all_over, page_of, preprocessing, repeated, training
from support.product import ROOT, SHARED, memtoll, report
from support.timeline import MIB, Capture, nanoseconds
from support.tools import require

TAB, ENTER, ESCAPE, RIGHT = "\ue004", "\ue007", "\ue00c", "\ue014"  # WebDriver's codes.
LAPTOP, PHONE = (1280, 800), (375, 700)
EXAMPLE = ROOT / "examples" / "slow-load.sqlite"
in_both_browsers = pytest.mark.parametrize("driver", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def chromium():
    require(not browser.missing(), "Chromium, chromedriver or Selenium")
    with browser.chromium() as started:
        yield started


@pytest.fixture(scope="module")
def firefox():
    require(not browser.missing(["firefox-esr", "geckodriver"]), "Firefox, geckodriver or Selenium")
    with browser.firefox() as started:
        yield started


@pytest.fixture
def driver(request):
    return request.getfixturevalue(getattr(request, "param", "chromium"))


@pytest.fixture
def show(driver, tmp_path):
    def opened(*arguments, scheme="light", size=None, **options):
        return browser.Page(driver, page_of(tmp_path, *arguments, **options), scheme, size)

    yield opened
    assert [entry for entry in browser.errors(driver) if entry["level"] == "SEVERE"] == []


def real(tmp_path, name):
    source = SHARED / "captures" / name
    if not source.is_file():
        pytest.skip("the real captures are absent")
    if source.suffix != ".xz":
        return source
    (tmp_path / "capture").write_bytes(lzma.decompress(source.read_bytes()))
    return tmp_path / "capture"


def test_the_example_loads_nothing_and_says_what_the_json_does(show, driver):
    driver.get_log("performance")
    page = show(EXAMPLE, cwd=ROOT)
    messages = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    urls = {one["params"]["request"]["url"] for one in messages if one["method"] == "Network.requestWillBeSent"}
    assert urls - {"data:,"} == {driver.current_url}

    findings = report(EXAMPLE)["findings"]
    assert page.text(".rule") == [finding["rule"] for finding in findings]
    source = (ROOT / "examples" / "slow_load.cpp").read_text().splitlines()
    assert [line.strip() for line in page.text("mark")] == [source[f["site"]["line"] - 1].strip() for f in findings]
    assert page.painted("#timeline", "pageable") > 100
    assert page.painted("#bandwidth", "pageable") > 20
    assert "Permission is hereby granted" in driver.page_source


def test_the_policy_stops_a_script_that_gets_into_the_page(driver, tmp_path):
    path = page_of(tmp_path, made(tmp_path / "capture"))
    path.write_text(path.read_text().replace("<header>", "<header><script>window.ran = true</script>"))
    driver.get(path.as_uri())
    assert driver.execute_script("return window.ran") is None
    assert "Content Security Policy" in driver.get_log("browser")[0]["message"]


@in_both_browsers
def test_a_click_on_a_finding_shows_its_events(show, tmp_path):
    def program(capture):
        capture.kernel(50_000, line=5)
        capture.sync(line=6)
        training(capture)

    page = show(made(tmp_path / "capture", program))
    assert page.painted("#timeline", "kernel") > 0
    page.all(".finding .What")[0].click()
    assert page.text("#showing") == ["1. pageable-copy: 40 calls and 40 copies"]
    assert page.view()[0] > 40e6
    assert set(page.text("#events td:nth-child(2)")) == {"train.py:10"}
    assert page.painted("#timeline", "pageable") > 0
    assert page.painted("#timeline", "kernel") == page.painted("#timeline", "pinned") == 0


def test_without_a_loop_the_timeline_opens_on_the_findings(show, tmp_path):
    def program(capture):
        capture.kernel(10, line=5)
        capture.work(8_000_000)
        capture.kernel(50_000, line=6)
        capture.item(line=7)

    page = show(made(tmp_path / "capture", program))
    assert not page.all("#run-steps")[0].is_displayed() and not page.all("#typical")[0].is_displayed()
    assert page.view()[0] > 7.9e9
    assert page.text("#extent")[0].endswith(" of 8.05 s")
    page.all("#zoom-all")[0].click()
    assert page.view()[0] < 1e6
    assert page.text("#extent") == [""]


@pytest.mark.parametrize("kernels", [120, 3000])
def test_a_lane_of_many_brief_events_does_not_look_busy(show, tmp_path, kernels):
    def program(capture):
        for _ in range(kernels):
            capture.kernel(2, line=5)
            capture.work(200)

    page = show(made(tmp_path / "capture", program))
    page.all("#zoom-all")[0].click()
    lit = page.painted("#timeline", "kernel")
    assert lit > 300
    assert page.tinted("#timeline") < 1.5 * lit


@in_both_browsers
def test_the_keyboard_alone_is_enough(show, tmp_path):
    page = show(made(tmp_path / "capture"))
    page.press(TAB + TAB + ENTER)
    assert page.text("#showing") == ["1. pageable-copy: 40 calls and 40 copies"]
    start, end = page.view()
    page.press("++")
    zoomed = page.view()
    assert zoomed[1] - zoomed[0] == pytest.approx((end - start) / 4)
    page.press(RIGHT)
    assert page.view()[0] == pytest.approx(zoomed[0] + (end - start) / 16)
    page.press("0nn")
    assert page.text("#current")[0].startswith("Copy HtoD. Pageable copy: 840 us")
    page.press("c")
    assert page.view()[1] - page.view()[0] < (end - start) / 5
    page.press(TAB + ENTER)
    assert page.text("#current")[0].startswith("cudaMemcpyAsync")
    page.press(ESCAPE)
    assert page.text("#showing") == ["All events"]
    assert page.run("return document.activeElement.closest('[data-card]').dataset.card") == "0"


@in_both_browsers
def test_the_mouse_zooms_and_names_an_event(show, tmp_path):
    page = show(made(tmp_path / "capture", lambda capture: capture.kernel(10_000, name="only", line=7)))
    (plot,) = page.all("#timeline .u-over")
    page.actions().move_to_element_with_offset(plot, 0, 20).perform()
    assert page.text("#tip > *")[::2] == ["only", "train.py:7"]
    page.actions().click_and_hold().move_by_offset(plot.size["width"] // 4, 0).release().perform()
    assert page.view() == pytest.approx([5e6, 7.5e6], rel=0.02)
    page.actions().double_click().perform()
    assert page.view()[0] == 0


def test_the_theme_follows_the_system_and_the_button(show, tmp_path):
    page = show(made(tmp_path / "capture"), scheme="dark")
    background = "return getComputedStyle(document.body).backgroundColor"
    assert page.run(background) == "rgb(14, 17, 23)"
    assert page.painted("#timeline", "pageable") > 0
    page.all("#theme")[0].click()
    assert page.run(background) == "rgb(245, 246, 248)"
    assert page.painted("#timeline", "pageable") > 0


@in_both_browsers
def test_markup_in_a_capture_stays_text(show, tmp_path):
    def name(place):
        return f"{place}\"'--></title></script><!--<script><xmp><b>&amp;{{{{data}}}}\x1b".replace(
            "</", "<" + slash(place)
        )

    def slash(place):
        return "" if place in ("file", "program") else "/"  # A slash would end the folder.

    capture = named_all_over(tmp_path / "capture", name)
    page = show(capture)
    assert page.all("b, xmp") == []
    assert len(page.all("script")) == 2
    for button in page.all(".show"):
        button.click()
    page.press(ESCAPE + "0")
    words = "".join(page.text("header, main"))
    for place in ("program", "gpu", "host", "os", "driver_version", "range", "detail", "loss", "lost", "argument"):
        assert name(place).replace("\x1b", "\\x1b") in words, place
    assert name("host")[:30] in page.text("#process")[0]
    assert name("program")[:30] in page.driver.title
    spoken = page.run(
        "return Array.from({length: 300}, () => (document.getElementById('next').click(), "
        "document.getElementById('current').textContent)).join()"
    )
    assert name("api")[:40] in spoken
    assert page.all("b, xmp") == []


def test_a_large_run_says_that_it_is_binned(show, tmp_path):
    page = show(repeated(made(tmp_path / "capture"), 600))
    assert page.text("#fidelity")[0].startswith("Binned: 168,040 events")
    page.all("#zoom-all")[0].click()
    assert "sampled events" in page.text("#events caption")[0]
    assert page.painted("#timeline", "kernel") > 1000
    page.all("#close-up")[0].click()
    assert "sampled" not in page.text("#events caption")[0]


def test_a_pause_is_not_drawn_as_idle_time(show, tmp_path):
    def program(capture):
        for _ in range(2):
            start = nanoseconds(capture.now)
            training(capture, 5)
            capture.insert("window", start=start, end=nanoseconds(capture.now))
            capture.work(50_000)

    page = show(made(tmp_path / "capture", program, paused_ns=50_000_000))
    page.all("#zoom-all")[0].click()
    assert page.painted("#timeline", "line") > 20_000
    assert [words for words in page.text("#idle li") if " ms " in words] == []
    page.all("#timeline")[0].send_keys("t" + "]" * 9)
    assert 55e6 < page.view()[0] < page.view()[1] < page.view()[0] + 2e6  # The last step lies after the pause.


def test_a_finding_of_another_process_opens_that_process(show, tmp_path):
    made(tmp_path / "a.sqlite", file="first.py", pid=1)
    made(tmp_path / "b.sqlite", lambda capture: training(capture, upload=6 * MIB), file="second.py", pid=2)
    page = show(tmp_path / "a.sqlite", tmp_path / "b.sqlite")
    (card,) = [card for card in page.all(".finding") if "second.py:10" in card.text and "pageable-copy" in card.text]
    card.find_element("css selector", ".show").click()
    assert page.text("#process :checked") == ["process 2"]
    assert set(page.text("#events td:nth-child(2)")) == {"second.py:10"}
    assert len(page.all("#timeline canvas")) == 1


def ranks(folder, count, slow):
    """The slow rank's kernels run longer, and it has least to win, so that nothing else would keep its events."""
    folder.mkdir()
    for rank in range(count):
        capture = Capture(folder / f"{rank}.sqlite", pid=100 + rank, rank=rank, host=f"node{rank}")
        training(capture, upload=(4 if rank == slow else 8 + rank % 2) * MIB)
        capture.kernel(200_000 if rank == slow else 1000, line=40)
        capture.sync(line=41)
        capture.close()
    return folder


def test_many_ranks_show_the_spread_and_open_on_the_straggler(show, tmp_path):
    page = show(ranks(tmp_path / "run", 12, slow=7))
    assert "The straggler is rank 7 on node7" in page.text("header")[0]
    assert "(rank 7)" in page.text(".Spread")[0]
    assert page.text("#process :checked") == ["rank 7 on node7"]
    assert "the events of 8 of the 12 processes" in page.text("#run")[0]


def test_summaries_have_no_timeline(show, tmp_path):
    memtoll("summarize", ranks(tmp_path / "run", 2, slow=1), "-o", tmp_path / "summaries")
    page = show(tmp_path / "summaries")
    assert "made from summaries" in page.text("#no-timeline")[0]
    assert "pageable-copy" in page.text(".rule")


@pytest.mark.parametrize(
    ("name", "opens_with"),
    [("nvprof/um-faults-and-migrations.nvvp.xz", "Faults"), ("nsys/um-gemm-managed.sqlite.xz", "Migrations")],
)
def test_real_unified_memory_fills_the_heat_map(show, tmp_path, name, opens_with):
    page = show(real(tmp_path, name))
    assert page.text("#unified [aria-pressed=true]") == [opens_with]
    assert page.painted("#heat", "kernel") > 0
    assert page.painted("#heat", "pageable") == 0
    assert ("no records of faults" in page.text("#heat-note")[0]) == (opens_with == "Migrations")
    page.all("#zoom-all")[0].click()
    start, end = page.view()
    page.all("#heat .u-over")[0].click()
    assert page.view()[1] - page.view()[0] < (end - start) / 50


def uneven(capture):
    """Step N of 21 works for N milliseconds on the host, with the GPU idle."""
    capture.kernel(10, name="set_up", line=5)
    capture.work(500_000)
    for step in range(21):
        with capture.range("step"):
            capture.kernel(5000, line=20)
            capture.sync(line=21)
            with capture.range("load"):
                capture.work(1000 * (step + 1))
            capture.kernel(5000, name="second", line=22)
            capture.sync(line=23)
            capture.work(900)
            capture.kernel(100, name="third", line=24)
            capture.sync(line=25)
            capture.call("cudaMalloc", time=600, line=26)


@in_both_browsers
def test_the_timeline_opens_on_a_typical_step_and_labels_its_idle_stretches(show, tmp_path):
    page = show(made(tmp_path / "capture", uneven))
    start, end = page.view()
    assert (end - start) / 1.04 == pytest.approx(22.6e6, rel=0.01)
    assert page.text("#extent")[0].startswith("A typical step: 22.6 ms")
    assert page.text("#idle li") == [
        "11.0 ms in load before train.py:22",
        "911 us before train.py:24",
        "612 us in cudaMalloc at train.py:26",
    ]
    assert page.painted("#timeline", "idle") > 3000


@in_both_browsers
def test_the_step_times_lead_to_each_step(show, tmp_path):
    page = show(made(tmp_path / "capture", uneven))
    assert page.text("#steps-note") == ["21 steps, with a median of 22.6 ms (dashed)."]
    typical = page.view()
    (bars,) = page.all("#steps .u-over")
    page.actions().move_to_element_with_offset(bars, bars.size["width"] // 2 - 5, 0).perform()
    assert page.text("#tip > *") == ["Step 21", "32.6 ms"]
    page.actions().click().perform()
    assert page.text("#idle li")[0].startswith("21.0 ms in load")
    page.all("#timeline")[0].send_keys("[")
    assert page.text("#current") == ["Step 20: 31.6 ms"]
    assert page.text("#idle li")[0].startswith("20.0 ms in load")
    assert 0 < page.painted("#steps", "accent") < page.painted("#steps", "range") / 5
    page.press("t")
    assert page.view() == typical


def test_the_typical_step_of_a_large_run_is_whole(show, tmp_path):
    page = show(made(tmp_path / "capture", long_steps))
    assert page.text("#fidelity")[0].startswith("Binned")
    assert page.text("#extent")[0].startswith("A typical step")
    assert "sampled" not in page.text("#events caption")[0]


def test_no_stretch_is_called_idle_where_kernels_could_not_be_seen(show, tmp_path):
    def program(capture):
        capture.source("kernels", "cupti_missing")
        for _ in range(20):
            capture.copy("HtoD", 8 * MIB, "pageable", line=10)
            capture.work(5000)

    page = show(made(tmp_path / "capture", program))
    assert page.text("#extent")[0].startswith("A typical step")
    assert page.text("#idle li") == []
    assert "GPU idle" not in page.text("#paints li")


def test_an_idle_stretch_names_the_operator_and_the_users_frame(show, tmp_path):
    page = show(preprocessing(tmp_path / "trace.json"))
    assert page.text("#idle li")[0] == "20.0 ms in aten::resize at feed.py:12"


def test_a_real_step_shows_the_time_before_its_first_call(show, tmp_path):
    page = show(real(tmp_path, "pytorch/timesformer-stacks.json.gz"))
    assert page.view() == pytest.approx([0, 383e6], abs=1e6)
    assert page.text("#parts tbody td:nth-child(2)") == ["155 ms", "3.46 ms", "5.98 ms", "218 ms"]
    assert page.text("#idle li")[0] == "218 ms in preprocess (image_processing_videomae.py:235) at model.py:40"


def test_a_copy_call_that_mostly_waits_is_a_wait_everywhere(show, tmp_path):
    def program(capture):
        capture.kernel(100_000, line=5)
        capture.copy("DtoH", 800, "pageable", line=6)

    page = show(made(tmp_path / "capture", program))
    (button,) = [button for button in page.all("#events button") if button.text == "cudaMemcpyAsync"]
    assert "--wait" in button.find_element("css selector", ".swatch").get_attribute("style")
    assert "Pageable copy" not in button.get_attribute("title")
    button.click()
    assert page.text("#current")[0].startswith("cudaMemcpyAsync. Waiting for the GPU: 100 ms")
    assert page.painted("#timeline", "wait") > 1000


def two_processes(folder):
    """They begin late, so that their times have many digits."""

    def program(capture):
        capture.work(155_000_000)
        training(capture)

    return [made(folder / f"{pid}.sqlite", program, pid=pid) for pid in (111, 112)]


@in_both_browsers
def test_the_menu_and_the_chart_agree_after_going_back(show, driver, tmp_path):
    made(tmp_path / "a.sqlite", file="first.py", pid=111)
    made(tmp_path / "b.sqlite", lambda capture: training(capture, upload=6 * MIB), file="second.py", pid=112)
    page = show(tmp_path / "a.sqlite", tmp_path / "b.sqlite")
    page.all("#process option")[1].click()
    assert "second.py:10" in page.text("#events td")
    driver.execute_script("addEventListener('unload', () => {})")  # The browser then loads the page anew.
    (tmp_path / "other.html").write_text("<link rel=icon href=data:,>")
    driver.get((tmp_path / "other.html").as_uri())
    driver.back()
    drawn = "process 112" if "second.py:10" in page.text("#events td") else "process 111"
    assert page.text("#process :checked") == [drawn]


def test_another_process_keeps_the_zoom(show, tmp_path):
    page = show(*two_processes(tmp_path))
    page.all("#process option")[1].click()
    assert page.text("#extent")[0].startswith("A typical step")
    page.all(".show")[0].click()
    page.press("+++" + RIGHT)
    zoomed = page.view()
    page.all("#process option")[0].click()
    assert page.view() == zoomed


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_the_buttons_stay_where_they_are(show, tmp_path, size):
    page = show(*two_processes(tmp_path), size=size)
    page.all("#zoom-all")[0].click()
    (start, end), place = page.view(), page.box("#zoom-in")
    page.actions().move_to_element(page.all("#zoom-in")[0]).perform()
    for _ in range(3):
        page.actions().click().perform()
        assert page.box("#zoom-in") == place
    assert page.view()[1] - page.view()[0] == pytest.approx((end - start) / 8)


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_every_figure_of_an_event_can_be_read(show, tmp_path, size):
    page = show(*two_processes(tmp_path), size=size)
    page.run("document.getElementById('events').scrollIntoView({block: 'center'})")
    starts = page.text("#events td:nth-child(3)")
    assert len(set(starts)) == len(starts) == 6 and starts[0].startswith("155.0")
    assert page.hidden_parts("#events .figure") == []
    assert page.run("return document.documentElement.scrollWidth") <= size[0]


def test_the_tip_closes_when_the_timeline_moves(show):
    page = show(EXAMPLE)
    (plot,) = page.all("#timeline .u-over")
    page.run("document.getElementById('timeline').focus()")
    page.actions().move_to_element_with_offset(plot, 0, 18 - round(plot.size["height"] / 2)).perform()
    assert page.all("#tip")[0].text.startswith("cuMemcpyDtoH")
    page.press(RIGHT)
    assert not page.all("#tip")[0].is_displayed()


def test_the_zoom_stays_on_the_picked_event(show):
    page = show(EXAMPLE)
    page.all("#zoom-all")[0].click()
    start = float(page.text("#events td:nth-child(3)")[0].removesuffix(" s")) * 1e9
    page.all("#events button")[0].click()
    page.press("+" * 4)
    assert page.view()[0] < start < page.view()[1] < page.view()[0] + 100e6


def test_the_next_event_shows_its_figures(show):
    page = show(EXAMPLE, size=LAPTOP)
    page.all("#timeline")[0].send_keys("n")
    assert re.search(r"Pageable copy: \d\d\.\d ms.* 64\.0 MiB", page.all("#current")[0].text)
    assert page.hidden_parts("#current") == []


def test_a_finding_on_unified_memory_brings_all_its_parts_into_view(show, tmp_path):
    page = show(real(tmp_path, "nvprof/um-gemm-both-ways.nvvp.xz"), size=LAPTOP)
    assert not page.all("#heat-outline")[0].is_displayed()
    page.all(".show")[0].click()
    assert page.text(".picked td[data-column=stall]") == ["6.73 ms"]
    assert page.all("#heat-outline")[0].text == "The outline marks this finding's addresses and time."
    assert page.hidden_parts("#timeline, #heat, #heat-outline, .picked td") == []


@in_both_browsers
def test_a_dark_page_is_printed_light_and_unfolded(show, driver):
    page = show(EXAMPLE)
    page.all("#theme")[0].click()
    state = """(() => {
      const canvas = document.querySelector('#timeline canvas');
      const {data} = canvas.getContext('2d').getImageData(0, 0, 100, canvas.height);
      const reds = data.filter((_, at) => at % 4 == 0 && data[at + 3] > 200);
      const labels = reds.reduce((sum, red) => sum + red) / reds.length < 128 ? 'dark labels' : 'pale labels';
      return `${labels}, ${document.querySelector('.Trap').checkVisibility() ? 'unfolded' : 'folded'}`;
    })()"""
    page.run(f"addEventListener('beforeprint', () => {{ document.body.dataset.printed = {state}; }})")
    driver.print_page()
    assert page.run("return document.body.dataset.printed") == "dark labels, unfolded"
    assert page.run(f"return {state}") == "pale labels, folded"


def test_the_legend_keeps_its_colours_on_paper(show, driver):
    page = show(EXAMPLE)
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert page.run("return getComputedStyle(document.querySelector('.swatch')).printColorAdjust") == "exact"
