"""Drives the HTML report in Chromium or Firefox, through Selenium."""

import contextlib
import importlib
import os
import shutil
import sys

from support.product import ROOT

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
).split()


def find(program):
    return shutil.which(program) or shutil.which(program, path=ROOT / ".deps" / "firefox" / "bin")


def missing(programs=("chromium", "chromedriver")):
    """What is needed and not there, or nothing."""
    with contextlib.suppress(ImportError):
        import selenium  # noqa: F401

        absent = [name for name in programs if not find(name)]
        return f"{' and '.join(absent)} not on PATH" if absent else ""
    return f"{sys.executable} has no selenium"


@contextlib.contextmanager
def chromium(width=1500, height=1000):
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*QUIET, f"--window-size={width},{height}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    try:
        yield driver
    finally:
        driver.quit()


@contextlib.contextmanager
def firefox(width=1500, height=1000):
    from selenium import webdriver
    from selenium.webdriver.firefox.service import Service

    options = webdriver.FirefoxOptions()
    options.binary_location = find("firefox-esr")
    for flag in ["--headless", f"--width={width}", f"--height={height}"]:
        options.add_argument(flag)
    options.set_preference("layout.css.prefers-color-scheme.content-override", 1)  # Light.
    driver = webdriver.Firefox(service=Service(find("geckodriver"), log_path=os.devnull), options=options)
    try:
        yield driver
    finally:
        driver.quit()


def errors(driver):
    """What the page has logged since the last call. Firefox's driver has no log."""
    return driver.get_log("browser") if driver.name != "firefox" else []


def open_page(driver, path, scheme="light", size=None):
    """Returns the milliseconds from the start of navigation until the charts were on the screen.

    If the page's script fails, they never are, and this times out. Only Chromium takes a scheme and a size.
    """
    if driver.name == "firefox":
        assert (scheme, size) == ("light", None)
    else:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        width, height = size or (0, 0)  # Zero gives the window's own size.
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    driver.get(path.resolve().as_uri())
    logged = errors(driver)
    assert not logged, logged
    return driver.execute_async_script(
        "new PerformanceObserver(seen => arguments[0](seen.getEntries()[0].startTime))"
        ".observe({type: 'mark', buffered: true})"
    )


def settle(driver):
    driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")


class Page:
    def __init__(self, driver, path, scheme="light", size=None):
        self.driver = driver
        open_page(driver, path, scheme, size)

    def run(self, script, *arguments):
        settle(self.driver)
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def text(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def actions(self):
        return importlib.import_module("selenium.webdriver").ActionChains(self.driver, duration=0)

    def press(self, keys):
        self.actions().send_keys(keys).perform()

    def view(self):
        return self.run("const {from, to} = document.getElementById('timeline').dataset; return [+from, +to]")

    def box(self, selector):
        """The left, top, right and bottom of an element in the window."""
        return self.run(
            "const box = document.querySelector(arguments[0]).getBoundingClientRect();"
            "return [box.left, box.top, box.right, box.bottom]",
            selector,
        )

    def hidden_parts(self, selector):
        """The texts of those elements that are cut off, covered or outside the window."""
        return self.run(
            """return [...document.querySelectorAll(arguments[0])].filter(element => {
              const {left, top, right, bottom} = element.getBoundingClientRect();
              const corners = [[left + 3, top + 3], [right - 3, bottom - 3]];
              return element.scrollWidth > element.clientWidth + 1
                || corners.some(corner => !element.contains(document.elementFromPoint(...corner)));
            }).map(element => element.textContent)""",
            selector,
        )

    def painted(self, chart, paint):
        """How many pixels of a chart have that colour at full strength."""
        return self.run(
            """const canvas = document.querySelector(arguments[0] + ' canvas');
            const colour = getComputedStyle(document.documentElement).getPropertyValue('--' + arguments[1]);
            const want = [1, 3, 5].map(at => parseInt(colour.substr(at, 2), 16));
            const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            let count = 0;
            for (let at = 0; at < data.length; at += 4)
              count += data[at + 3] > 250 && want.every((part, n) => Math.abs(data[at + n] - part) < 4);
            return count;""",
            chart,
            paint,
        )

    def tinted(self, chart):
        """How many pixels of a chart are clearly blue, however faint."""
        return self.run(
            """const canvas = document.querySelector(arguments[0] + ' canvas');
            const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            return data.filter((red, at) => at % 4 == 0 && data[at + 3] > 100 && data[at + 2] - red > 35).length;""",
            chart,
        )
