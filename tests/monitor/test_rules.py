"""The configuration file, and what its rules do."""

import csv
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import sigmf

from emitscope.monitor.alerts import webhook
from emitscope.monitor.config import Config, read_config
from emitscope.samples import InputError
from emitscope.waveforms import LABELS as BUILT_IN_LABELS
from emitscope_tools.cli import main
from support import CHECKOUT
from support.live import until
from support.signals import noise
from support.watching import FRAME, Watched, part

LABELS = ("cw", "pulse", "lfm", "fm_tri", "fm_sin", "fsk2", "hop", "MyRadar")


@pytest.fixture
def config(tmp_path):
    def read(text):
        (tmp_path / "c.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_config(tmp_path / "c.toml", LABELS)

    return read


@pytest.fixture
def hook():
    """A server on loopback that answers with each of its `statuses` in turn, then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            server.release.wait()
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses, server.release = [], [], threading.Event()
        server.rule = f'[[alert]]\nwebhook = "http://127.0.0.1:{server.server_port}/secret"'
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


def test_the_manuals_example_is_right_however_it_is_saved(config, tmp_path):
    text = re.search(r"```toml\n(.*?)```", (CHECKOUT / "docs/configuration.md").read_text(), re.S)[1]
    clean = config(text)
    assert clean.ignore[0].band == (433.91e6, 433.93e6)
    assert clean.captures.folder == tmp_path / "captures"
    assert config(b"\xef\xbb\xbf" + text.replace("\n", " \r\n").replace('"lfm"', '"LFM "').encode()) == clean
    assert config('[[alert]]\nname = "Lab\xa0👩\u200d🔬"').alert[0].name == "Lab\xa0👩\u200d🔬"
    assert config("").alert == Config().alert
    assert config("alert = []").alert == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[alert]]\n[[alert]]\nmin_snr = 3", "alert[2].min_snr: unknown key 'min_snr'; did you mean min_snr_db?"),
        ('[[alert]]\nmin_snr_db = "3 dB"', "alert[1].min_snr_db: must be a number"),
        ("[[alert]]\nmin_snr_db = nan", "alert[1].min_snr_db: must be a number"),
        ('[[alert]]\nlabels = ["fsk"]', "alert[1].labels: unknown label 'fsk'; did you mean fsk2?"),
        ("[[alert]]\nlabels = []", "alert[1].labels: is empty"),
        ('[[alert]]\nnew = "yes"', "alert[1].new: must be true or false"),
        ('[[alert]]\nwebhook = "example.invalid/x"', "alert[1].webhook: must be an http"),
        ('[[alert]]\nname = "a"\n[[alert]]\nname = "a"', "alert[2].name: an earlier rule"),
        ('[[ignore]]\nband = ["434M", "433M"]', "ignore[1].band: the lower edge comes first"),
        ('[[ignore]]\nband = ["433,9M", "434M"]', "ignore[1].band: '433,9M' is not a frequency"),
        ("[[ignore]]\nband = [433.05, 434.79]", "ignore[1].band: 433.05 needs a unit: write 433.05M"),
        ('[[alert]]\nband = ["433.05", "434.79"]', "alert[1].band: 433.05 needs a unit"),
        ("[[ignore]]\nband = [true, inf]", "ignore[1].band: 'True' is not a frequency"),
        ('[[ignore]]\nband = "433M"', "ignore[1].band: must be two frequencies"),
        ("[[alert]]\nmin_confidence = 90", "alert[1].min_confidence: must be 1 or less, not 90"),
        ("[[alert]]\nmin_power_dbm = -90", "alert[1].min_power_dbm: needs a [[calibration]]"),
        ("[[alert]]\nnew = true\ngone = true", "alert[1].gone: a rule is for"),
        ('[[alert]]\nfloor_rise_db = 6\nlabels = "cw"', "alert[1].labels: is about emitters"),
        ("[[calibration]]", "calibration[1]: needs offset_db"),
        ("[[calibration]]\noffset_db = [[433.9, -3]]", "calibration[1].offset_db: 433.9 needs a unit"),
        ("[[calibration]]\noffset_db = [1e8, -3]", "calibration[1].offset_db: must be a number, or pairs"),
        ('[[calibration]]\noffset_db = [["1G", 1], [1e9, 2]]', "gives one frequency twice"),
        ("calibration = [{offset_db = 1}, {offset_db = 2}]", "calibration[2].stream: an earlier calibration"),
        ("[[ignore]]", "ignore[1]: needs band"),
        ("[alert]\nnew = true", "alert: write [[alert]], in double brackets"),
        ("[[alerts]]", "alerts: unknown key 'alerts'; did you mean alert?"),
        ("history = 3", "history: must be a table"),
        ("[history]\nkeep_days = 0\nmax_mb = -1", "history.keep_days: must be 1e-06 or more, not 0\n  history.max_mb"),
        ("[history]\n\nmax_mb = 1 GB", "line 3"),
        ("[history]".encode("utf-16"), "save it as UTF-8"),
        pytest.param("#" * 2**21, "larger than the limit", id="huge"),
        ("[[alert]]\nname =\xa0'x'", "(at line 2, column 7); it has a no-break space there"),
        ("[[alert]]\nname = “x”", "it has a left double quotation mark there"),
        ('[captures]\nfolder = "C:\\Users"', "backslashes in 'single quotes'"),
        pytest.param("a = " + "[" * 10**5, "not valid TOML", id="deep"),
    ],
)
def test_a_mistake_is_reported_by_its_key(config, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        config(text)


@pytest.mark.parametrize("band", ['["433.91", "433.93 MHz"]', '[433.91, "433.93M"]', '"433.91 - 433.93 MHz"'])
def test_a_unit_written_once_serves_both_edges(config, band):
    assert config(f"[[ignore]]\nband = {band}").ignore[0].band == (433.91e6, 433.93e6)


def test_alerts_by_band_label_snr_stream_and_novelty(config):
    rules = """
        alert = [
            {name = "band", band = ["90k", 110000]}, {name = "label", labels = "myradar"},
            {name = "loud", min_snr_db = 10}, {name = "new", new = true, labels = ["cw", "fsk2"]},
            {name = "elsewhere", stream = "other"},
        ]"""
    signals = part("cw", 1e5, 10), part("MyRadar", -2e5), part("fsk2", 3e5, snr_db=12)
    with Watched(config(rules)) as watched:
        for silence_s in (10, 100, 1):  # the second time is within the cool-down
            watched.frame(*signals)
            watched.silence(silence_s)
    once = [("band", 1), ("label", 2), ("loud", 3)]
    assert sorted(watched.alerts()) == sorted([*once, *once, ("new", 1), ("new", 3)])


def test_an_unbroken_emission_alerts_once_and_an_ignored_emitter_never(config):
    with Watched(config("[[alert]]\ncooldown_s = 0")) as watched:
        for _ in range(5):
            watched.frame(part("cw", 1e5, 10, emission=1), part("fsk2", -1e5, stop=9000))
            watched.monitor.answer({"request": "edit", "emitter_id": 2, "changes": {"ignored": True}})
    assert watched.alerts() == [("Alert 1", 1), ("Alert 1", 2)]


def test_an_ignored_band_hides_its_spur_but_not_a_wide_signal_over_it(config):
    with Watched(config('[[ignore]]\nband = ["99k", "101k"]')) as watched:
        assert watched.frame(part("cw", 1e5, 0), part("lfm", 1e5, 2e5), part("cw", 1.02e5, 0)) == [1, 2]
    assert [(known["label"], known["freq_high_hz"]) for known in watched.emitters().values()] == [
        ("lfm", 2e5),
        ("cw", 1.02e5),
    ]


def test_a_slow_webhook_holds_nothing_up_and_a_failed_call_is_tried_again(config, hook, monkeypatch):
    monkeypatch.setattr(webhook, "RETRY_WAITS_S", (0, 0))
    monkeypatch.setattr(webhook, "TIMEOUT_S", 100)
    hook.statuses += [503, 200, 302]
    with Watched(config(hook.rule)) as watched:
        watched.frame(part("lfm", 1e5))
        until(lambda: hook.calls)
        assert watched.frame(part("fsk2", -1e5)) == [2]
        hook.release.set()
        until(lambda: watched.monitor.errors)
    assert [(path, body["id"], body["emitter"]["label"]) for path, body in hook.calls] == [
        ("/secret", 1, "lfm"),
        ("/secret", 1, "lfm"),
        ("/secret", 2, "fsk2"),
    ]
    (error_text,) = watched.monitor.errors
    assert "answered 302; alert 2 was not delivered" in error_text
    assert "secret" not in error_text


@pytest.mark.parametrize(("no_proxy", "proxied"), [("", True), ("127.0.0.1", False)])
def test_a_webhook_follows_the_proxy_settings(config, hook, monkeypatch, no_proxy, proxied):
    """The server is its own proxy, and a proxy is asked for the whole address."""
    hook.release.set()
    monkeypatch.setenv("http_proxy", address := f"http://127.0.0.1:{hook.server_port}")
    monkeypatch.setenv("no_proxy", no_proxy)
    with Watched(config(hook.rule)) as watched:
        watched.frame(part("lfm", 1e5))
        assert until(lambda: hook.calls)[0][0] == f"{address * proxied}/secret"


def test_a_capture_holds_the_samples_around_its_alert_and_all_that_is_in_them(config, tmp_path):
    samples = noise(10 * FRAME).reshape(10, FRAME)
    rules = '[[alert]]\nlabels = "fsk2"\ncapture = true\n[[ignore]]\nlabels = "cw"\n[captures]\nafter_s = 0.25'
    with Watched(config(rules), stream="../$(a b)") as watched:
        for number, frame in enumerate(samples):
            burst = [part("fsk2", 2e5, start=1000, stop=9000)] if number == 5 else []
            watched.frame(part("cw", -1e5, 10, emission=1), *burst, samples=frame)
    name = watched.of("alert")[0]["alert"]["capture"]
    assert name == "alert-20270115T080001Z-1-_a_b_.sigmf-meta"
    recording = sigmf.fromfile(str(tmp_path / "captures" / name))
    recording.validate()
    assert np.array_equal(recording.read_samples(), samples[3:7].ravel())
    notes = [
        (note["core:label"], note["core:sample_start"], note["core:sample_count"])
        for note in recording.get_annotations()
    ]
    assert notes == [("cw", 0, 4 * FRAME), ("fsk2", 2 * FRAME + 1000, 8000)]


def test_captures_stay_under_their_quota_and_spare_other_files(config, tmp_path):
    (tmp_path / "captures").mkdir()
    (mine := tmp_path / "captures/mine.sigmf-data").write_bytes(bytes(10**6))
    with Watched(config("[[alert]]\ncapture = true\n[captures]\nquota_mb = 0.2")) as watched:
        for number, length in enumerate([10_000] * 5 + [FRAME]):
            watched.sample += 10**6  # a gap ends a capture
            watched.frame(part("cw", number * 5e4, 10), length=length, samples=noise(length))
    files = sorted(set(mine.parent.iterdir()) - {mine})
    assert [file.stem.split("-")[2] for file in files] == ["4", "4", "5", "5"]
    assert sum(file.stat().st_size for file in files) <= 0.2e6
    assert mine.exists()
    assert list(watched.monitor.errors) == ["a capture failed: its 2.0 MB are more than captures.quota_mb"]


@pytest.mark.parametrize("keep", ["rename", "copy", "copy the samples", "rename the metadata", "edit"])
def test_a_capture_that_the_user_has_touched_outlasts_the_quota_and_a_replay(config, tmp_path, keep):
    def capture(count):
        with Watched(config("[[alert]]\ncapture = true\n[captures]\nquota_mb = 0.1")) as watched:
            for number in range(count):
                watched.sample += 10**6
                watched.frame(part("cw", number * 5e4, 10), length=10_000, samples=noise(10_000, count))

    capture(1)
    data, meta = kept = sorted((tmp_path / "captures").iterdir())
    if keep == "edit":
        meta.write_text(meta.read_text().replace('"cw"', '"me"'))
    else:
        chosen = {"copy the samples": [data], "rename the metadata": [meta]}.get(keep, kept)
        move = shutil.copy2 if "copy" in keep else shutil.move
        kept = [move(path, path.with_stem(f"{path.stem} (keep)")) for path in chosen]
    before = [path.read_bytes() for path in kept]
    capture(4)
    assert [path.read_bytes() for path in kept] == before
    assert len(list((tmp_path / "captures").glob("*Z-[234]-s.sigmf-meta"))) == 1


@pytest.mark.parametrize("label", ["ssb", "noise", "psk8", "qam", "mfsk"])
def test_a_label_and_a_lower_bound_reach_alerts_the_history_and_its_exports(tmp_path, capsys, label):
    (tmp_path / "c.toml").write_text(f'[[alert]]\nname = "mine"\nlabels = ["{label}"]')
    with Watched(read_config(tmp_path / "c.toml", BUILT_IN_LABELS), tmp_path / "h") as watched:
        watched.frame(part(label, 1e5, snr_db=3.0, snr_is_lower_bound=True), part("fm", -1e5))
    (alert,) = (event["alert"] for event in watched.of("alert"))
    assert (alert["label"], alert["snr_is_lower_bound"]) == (label, True)

    def listed(*flags):
        assert main(["history", str(tmp_path / "h"), *flags]) == 0
        return capsys.readouterr().out

    for flags in [], ["--emissions"]:
        rows = csv.DictReader(listed(*flags, "--csv").splitlines())
        assert {row["label"]: row["snr_is_lower_bound"] for row in rows} == {label: "True", "fm": ""}
    assert all(">3.0 dB" in listed(*flags, "--label", label) for flags in ([], ["--emissions"], ["--alerts"]))
    listed("--emissions", "--label", label, "--sigmf", str(tmp_path / "out"))
    (meta,) = tmp_path.rglob("*.sigmf-meta")
    (annotation,) = json.loads(meta.read_text())["annotations"]
    assert (annotation["core:label"], annotation["emitscope:params"]) == (
        label,
        {"snr_is_lower_bound": True},
    )


def test_an_emitters_snr_is_no_lower_bound_once_the_noise_has_been_seen():
    with Watched() as watched:
        watched.frame(part("ofdm", 0, emission=1, snr_is_lower_bound=True))
        watched.frame(part("ofdm", 0, emission=1))
    assert watched.emitters()[1]["params"] == {}
