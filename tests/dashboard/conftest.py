import shutil

import pytest

from emitscope_tools.benchmark.target import PipelineProcess
from support.commands import TIMEOUT_S
from support.live import last_status, subscribed, until
from support.pages import MARKUP, send
from support.signals import noise, sweep_and_train
from support.station import Station
from support.watching import CHROMIUM_FLAGS, Watched, api, part


@pytest.fixture(scope="package")
def pipeline(tmp_path_factory):
    """It knows a crowd of 1,000 from an earlier run, and has heard a sweep and a train on either side of a gap."""
    folder = tmp_path_factory.mktemp("run")
    with Watched(history=folder / "h", stream="crowd") as watched:
        watched.sample = -(10**7)
        for group in range(20):
            steps = range(50 * group, 50 * group + 50)
            watched.frame(*(part("cw", 1e8 + step * 1e4, 10, in_band_snr_db=20 - step % 50 / 5) for step in steps))
    (folder / "c.toml").write_text('[[alert]]\nnew = true\n[[alert]]\nname = "Sweep"\nlabels = "lfm"\ncapture = true')
    with PipelineProcess(["--history", str(folder / "h"), "--config", str(folder / "c.toml"), "--lossless"]) as running:
        running.folder, signal = folder, sweep_and_train()
        with subscribed(running.source, running.publish) as subscriber:
            send(running, MARKUP, (0, signal), (2 * 10**6, signal), (2 * 10**6 + 2**20, noise(2**18)))
            last_status(subscriber, MARKUP, 2**21 + 2**18)

        def heard():
            return {each["label"]: each for each in api(running.dashboard, "emitters") if each["stream"] == MARKUP}

        running.emitters = until(lambda: len(found := heard()) == 2 and found)
        yield running


@pytest.fixture
def station():
    with Station() as made:
        yield made


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=1000 * TIMEOUT_S)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


def _checked_page(browser, **device):
    """No test may leave an error in it, or make it ask for anything from another host."""
    page, faults = browser.new_page(**device), []
    page.set_default_timeout(1000 * TIMEOUT_S)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def page(browser):
    yield from _checked_page(browser, viewport={"width": 1366, "height": 768})


@pytest.fixture
def phone(browser):
    yield from _checked_page(browser, viewport={"width": 390, "height": 740}, is_mobile=True, has_touch=True)
