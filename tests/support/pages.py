"""Ways to run a dashboard, to read its pictures, and to use its page as a person would."""

import base64
import os
import subprocess
from contextlib import contextmanager

import numpy as np

import emitscope
from support.commands import COMMAND, TIMEOUT_S
from support.live import until
from support.signals import RATE
from support.watching import START_S, dashboard_url

MARKUP = '=1+1<img src=x onerror="document.title=1">'


@contextmanager
def serving(*arguments, prefix=(), **environment):
    """The process of a command that serves a dashboard, with its ``url``."""
    command = [*prefix, *COMMAND, arguments[0], "--dashboard-port", "0", *map(str, arguments[1:])]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            process.url = next(filter(None, map(dashboard_url, process.stderr)))
            yield process
        finally:
            process.terminate()
        assert process.wait(TIMEOUT_S) == 0
        assert "Traceback" not in process.stderr.read()


def send(pipeline, stream, *stretches, **keys):
    """Each stretch is a first sample and the samples from there on, at 433 MHz."""
    tuning = {"sample_rate": RATE, "center_frequency": 433e6}
    with emitscope.Sender(pipeline.source, stream=stream, timeout_s=TIMEOUT_S, **tuning, **keys) as sender:
        for first, samples in stretches:
            sender.send(samples, first_sample=first, time_ns=START_S * 10**9 + first * 1000)


def levels(picture, name="levels"):
    """In its unit, and NaN where nothing was observed. The oldest row is first."""
    values = np.frombuffer(base64.b64decode(picture[name]), np.uint8).reshape(-1, picture["bins"])
    decibels = np.where(values > 0, picture["lowest_db"] + values / 2, np.nan)
    return decibels if name == "levels" else decibels[0]


def frequencies(picture):
    return np.linspace(picture["low_hz"], picture["high_hz"], 2 * picture["bins"] + 1)[1::2]


def shows(page, selector, text):
    from playwright.sync_api import expect

    expect(page.locator(selector).first).to_contain_text(text)


def choose(page, stream):
    option = page.locator("#stream option", has_text=stream)
    page.select_option("#stream", option.get_attribute("value"))


def _of_module(page, module, expression):
    return page.evaluate(f"import('./static/{module}.js').then((module) => module.{expression})")


def scene(page):
    """The band and the times on show."""
    return _of_module(page, "state/scene", "scene()")


def drawn(page, what):
    """The ``boxes``, ``tags`` or ``alerts`` on the waterfall."""
    return _of_module(page, "spectrum/waterfall", f"drawn.{what}")


def picture_edge(page, edge):
    """One of the picture's own edges, such as ``lowHz``. 0 until there is a picture."""
    return _of_module(page, "state/scene", f"currentPicture()?.{edge}") or 0


def shown_until(page, stop_s):
    """Waits for a picture that reaches that time."""
    until(lambda: picture_edge(page, "stopS") > stop_s - 0.1)


def on_canvas(page, x, y):
    corner = page.locator("#waterfall").bounding_box()
    return corner["x"] + x, corner["y"] + y


def place(page, hertz, seconds):
    """Where that is in the window."""
    x = _of_module(page, "spectrum/waterfall", f"waterfallPlot().xOf({hertz})")
    return on_canvas(page, x, _of_module(page, "spectrum/waterfall", f"waterfallPlot().yOf({seconds})"))


def colour(page, x, y):
    """Red, green and blue at a place in the window."""
    left, top = on_canvas(page, 0, 0)
    pixel = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data].slice(0, 3)"
    return page.locator("#waterfall").evaluate(pixel, [x - left, y - top])


def drag(page, start, stop):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*stop, steps=3)
    page.mouse.up()
