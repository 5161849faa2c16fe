"""The manual's examples run, its command lines parse, and its links lead somewhere."""

import json
import re
import shlex
import subprocess
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread
from types import SimpleNamespace

import pytest

import emitscope
from emitscope import Sender, Subscriber
from emitscope_tools.benchmark.target import PipelineProcess
from emitscope_tools.cli import main, parse
from support import CHECKOUT
from support.commands import TIMEOUT_S
from support.signals import RATE, noise, sawtooth

ROOT = CHECKOUT
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
MANUALS_DASHBOARD = "http://127.0.0.1:8050/"
MANUALS_WEBHOOK = "http://127.0.0.1:9000/"


def blocks(page, language):
    return [code for name, code in FENCED.findall(page.read_text()) if name == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def commands(page, program):
    """The arguments of each call of ``program`` in a shell block. Optional ones, in brackets, are taken as given."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        for call in re.findall(rf"(?:^|[|&;] +(?:do )?){program} ([^|&;]*)", line.partition(" # ")[0]):
            yield shlex.split(re.sub(r"\[(--[^]]*)\]", r"\1", call))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()
        self.server.called.set()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A pipeline with the manual's configuration, which has raised that configuration's alert."""
    (text,) = (code for page in PAGES for code in blocks(page, "toml"))
    assert MANUALS_WEBHOOK in text
    config = tmp_path_factory.mktemp("site") / "site.toml"
    with HTTPServer(("127.0.0.1", 0), Webhook) as hook:
        hook.alerts, hook.called = [], Event()
        config.write_text(text.replace(MANUALS_WEBHOOK, f"http://127.0.0.1:{hook.server_port}/"))
        Thread(target=hook.serve_forever, args=[0.05], daemon=True).start()
        with PipelineProcess(["--config", str(config)]) as pipeline:
            send_a_sweep(pipeline, "gate")
            assert hook.called.wait(TIMEOUT_S), pipeline.log()
            yield SimpleNamespace(pipeline=pipeline, alerts=hook.alerts, folder=config.parent)
        hook.shutdown()


def send_a_sweep(pipeline, stream, length=2**20):
    """Returns once all of it is published, so that no later example hears it."""
    with Subscriber(pipeline.publish, stream=stream) as results:
        with Sender(pipeline.source, stream=stream, sample_rate=RATE, center_frequency=433.92e6) as sender:
            sender.send(sawtooth(length, 0.1, 0.18, 30_000) + noise(length))
        while results.receive(TIMEOUT_S)["stop_sample"] < length:
            pass


def eventually(answer):
    pause = Event()
    for _ in range(TIMEOUT_S * 20):
        if found := answer():
            return found
        pause.wait(0.05)
    pytest.fail("it never came")


def test_the_configuration_alerts_and_captures(site):
    assert (site.alerts[0]["rule"], site.alerts[0]["label"]) == ("Radar in the ISM band", "lfm")
    capture = site.folder / "captures" / site.alerts[0]["capture"]
    eventually(capture.exists)
    assert [note["core:label"] for note in json.loads(capture.read_text())["annotations"]] == ["lfm"]


def test_the_curl_examples(site):
    def curl(arguments):
        assert any(MANUALS_DASHBOARD in word for word in arguments)
        arguments = [word.replace(MANUALS_DASHBOARD, site.pipeline.dashboard) for word in arguments]
        command = ["curl", "--silent", "--fail", "--noproxy", "*", *arguments]
        return json.loads(subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT_S).stdout)

    listing, naming = (arguments for page in PAGES for arguments in commands(page, "curl"))
    assert eventually(partial(curl, listing))[0]["label"] == "lfm"
    assert curl(naming)["name"] == "Gate sensor"


@each([page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_print_what_their_comments_say(page, site, monkeypatch, tmp_path):
    pipeline, code = site.pipeline, "\n".join(blocks(page, "python"))

    class Fed(Subscriber):
        def __iter__(self):
            """An example that listens for ever gets a receiver, and is stopped once it has printed."""
            self.receive(0.2)  # lets the subscription reach the pipeline
            send_a_sweep(pipeline, page.stem)
            while not printed:
                yield self.receive(TIMEOUT_S)

    printed = []
    monkeypatch.chdir(tmp_path)
    for arguments in commands(page, "emitscope"):
        if (arguments[0] == "simulate" and "--sigmf" in arguments) or "--pulses" in arguments:  # what the examples open
            assert main(arguments) == 0
    monkeypatch.setattr(emitscope, "Sender", partial(Sender, pipeline.source))
    monkeypatch.setattr(emitscope, "Subscriber", partial(Fed, pipeline.publish))
    exec(code, {"print": lambda *words: printed.append(" ".join(map(str, words)))})
    assert printed == re.findall(r"print\(.*\)  # (.*)", code)


@each([page for page in PAGES if any(commands(page, "emitscope"))])
def test_the_command_lines_parse(page):
    for arguments in commands(page, "emitscope"):
        assert callable(parse(arguments).main)


@each(PAGES)
def test_commands_named_in_the_text_exist_with_their_options(page, capsys):
    for command, rest in re.findall(r"`emitscope ([a-z-]+)([^`]*)`", prose(page)):
        with pytest.raises(SystemExit, match="0"):
            parse([command, "--help"])
        assert set(re.findall(r"--[\w-]+", rest)) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


@each(PAGES)
def test_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in prose(PAGES[0])] == []
