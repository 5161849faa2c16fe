"""The spectrum, occupancy, gaps and levels that a history keeps, and what can be asked of them."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from emitscope.analysis.framing import Span
from emitscope.analysis.transform import transform
from emitscope.monitor.config import Config, HistorySettings
from emitscope.monitor.history import coarsening, store
from emitscope.monitor.history.reading import History, open_history, raster
from emitscope.monitor.history.store import HistoryFilter
from emitscope.monitor.replay import replay
from emitscope.monitor.spectrum.frame import frame_spectrum
from emitscope.monitor.spectrum.trace import CURVES, Trace
from emitscope.samples import Chunk, InputError, Tuning
from support import traffic
from support.signals import RATE, noise
from support.watching import FRAME, START_S, Watched, flat_spectrum, part


def period(since_s, until_s, **more):
    return HistoryFilter(START_S + since_s, START_S + until_s, **more)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("length", [2**17, 3000])
def test_a_frames_spectrum_is_in_dbfs(real, length):
    samples = 0.1 * np.exp(2j * np.pi * 0.1003 * np.arange(length)) + 1e-3 * noise(length) + 0.01
    samples = samples.real.astype(np.float32) if real else samples.astype(np.complex64)
    span = Span("s", Tuning(RATE, 0), real, 1, 0, 0, length, None)
    spectrum = frame_spectrum(span, transform(samples))
    low_hz, high_hz = span.tuning.band_hz(real)
    assert low_hz + (high_hz - low_hz) * spectrum.mean.argmax() / 2048 == pytest.approx(100.3e3, abs=4e3)
    assert 10 * np.log10(spectrum.mean.sum()) == pytest.approx(-20, abs=0.1)
    assert 10 * np.log10(spectrum.noise_power) == pytest.approx(-60, abs=1)
    assert (spectrum.maximum >= 0.999 * spectrum.mean).all()
    assert length < 2**17 or spectrum.dc_power == pytest.approx(1e-4, rel=0.05)


def test_time_that_was_not_observed_is_a_gap_and_never_quiet(tmp_path):
    call = part("fm", 1e5, 10e3, emission=1)
    with Watched(history=tmp_path / "h") as watched:
        for number in range(40):
            watched.frame(call, spectrum=None if number % 4 else flat_spectrum())
            watched.sample += FRAME * (number < 20)
    with Watched(history=tmp_path / "h") as watched:
        watched.paused_s = 60
        watched.frame(length=10**7, spectrum=flat_spectrum(-30))
    with open_history(tmp_path / "h") as history:
        waterfall = history.spectrum(period(0, 80, band_hz=(98e3, 102e3)), bins=1, rows=4)
        gaps = history.gaps(period(0, 80))
    assert waterfall.observed_s[:, 0] == pytest.approx([10, 0, 0, 10])
    assert waterfall.occupancy[:, 0] == pytest.approx([1, np.nan, np.nan, 0], nan_ok=True)
    assert waterfall.mean_dbfs[:, 0] + 33.1 == pytest.approx([-40, np.nan, np.nan, -30], abs=0.2, nan_ok=True)
    assert [gap.cause for gap in gaps] == ["lost", "stopped", "stopped"]
    times_s = np.array([(gap.start_s - START_S, gap.stop_s - START_S, gap.missing_s) for gap in gaps])
    assert times_s.round(3).tolist() == [[0.25, 10, 5], [15, 60, 45], [70, 80, 10]]


@pytest.mark.parametrize(
    ("signals", "fractions"),
    [
        ([part("fm", 1e5, 16e3, stop=FRAME // 2)], [0, 0.5, 0]),  # its skirts are not its neighbours' traffic
        ([part("cw", 1.05e5, 10)], [0, 1, 0]),
        ([part("fm", 1e5, 9e3, stop=FRAME // 2), part("ofdm", 1e5, 2e5, stop=FRAME // 4)], [0.25, 0.5, 0.25]),
        ([part("pulse", 1e5, 2e3, period_s=0.01, pulse_width_s=0.001)], [0, 0.1, 0]),
        ([part("hop", 1.125e5, 6e4, tones_hz=[87.5e3, 112.5e3, 125e3, 137.5e3])], [0.25, 0, 0.25]),
        ([part("lfm", 1e5, 125e3, period_s=0.004)], [1, 1, 1]),
        ([part("lfm", 1e5, 5e3, period_s=0.2)], [0, 1, 0]),  # it never leaves the channel
        ([part("fm", 1e5, 10e3, snr_db=-23)], [0, 0, 0]),
        ([part("cw", 1e5, 30, snr_db=-35)], [0, 0, 0]),  # a spur, 10 dB over the noise in its own band alone
    ],
)
def test_what_occupies_a_channel(tmp_path, signals, fractions):
    with Watched(history=tmp_path / "h") as watched:
        watched.frame(*signals)
    with open_history(tmp_path / "h") as history:
        channels = history.channels(HistoryFilter(), raster((87.5e3, 112.5e3), 12.5e3))
    assert channels.occupancy[0] == pytest.approx(fractions, abs=0.005)


@pytest.mark.parametrize(
    ("frames", "fractions"),
    [
        ([part("lfm", 1e5, 1e5, period_s=0.2, sweep_hz=1e5)], [0.25, 1]),
        ([part("lfm", 1e5, 1e5, sweep_hz=1e5)], [0.25, 1]),  # one sweep, as long as the frame
        ([part("hop", 1e5, 7e4, tones_hz=[7e4, 9e4, 11e4, 13e4])], [0.5, 1]),
        (  # packets of quick chirps, which prove to be a train
            [
                part("lfm", 1e5, 1e5, stop=FRAME // 2, emission=1, sweep_hz=1e5, **timing)
                for timing in ({"period_s": 0.001}, {"period_s": 0.25, "pulse_width_s": 0.125})
            ],
            [0.5, 0.5],
        ),
    ],
)
def test_a_chirp_or_a_hopper_occupies_a_wide_channel_for_the_time_that_it_is_in_it(tmp_path, frames, fractions):
    with Watched(history=tmp_path / "h") as watched:
        for signal in frames:
            watched.frame(signal)
    with open_history(tmp_path / "h") as history:
        channels = history.channels(HistoryFilter(), [(87.5e3, 112.5e3), (0, 2e5)])
    assert channels.occupancy[0] == pytest.approx(fractions, abs=0.01)


def test_a_sweeps_tunings_make_one_spectrum_without_their_edges_or_dc(tmp_path):
    spectrum = flat_spectrum(bins=512)
    spectrum.mean[:45], spectrum.mean[-45:], spectrum.mean[255:257] = 1e-12, 1e-12, 1
    with Watched(history=tmp_path / "h") as watched:
        for step in range(12):
            watched.tuning, watched.epoch = Tuning(RATE, 400e6 + 0.3e6 * (step % 3), 0.3e6), step
            watched.sample += 10_000
            watched.frame(*[part("fm", 400.48e6, 10e3)] * (step % 3 > 0), spectrum=spectrum)
    with open_history(tmp_path / "h") as history:
        whole = history.spectrum(bins=200)
        (fraction,) = history.channels(HistoryFilter(), [400.47e6, 400.49e6]).occupancy[0]
        assert (history.gaps(), history.coverage()[0].observed_s) == ([], 3)
    assert whole.mean_dbfs + 27.1 == pytest.approx(-40, abs=0.2)
    assert (np.median(whole.observed_s[0, :9]), whole.observed_s.max(), fraction) == pytest.approx((1, 3, 1), abs=0.01)


def test_old_traces_coarsen_within_their_room_and_keep_their_figures():
    rng, hours = np.random.default_rng(0), 72
    with closing(store.open_to_write(None)) as database:
        for number in range(hours * 12):
            curves = np.ones((len(CURVES), 64), np.float32) * np.float32(rng.random())
            curves[1, 7], curves[3] = 1e3 * (number == 5) + 1, (number // 288 + 1) / 4
            store.insert_trace(database, Trace("s", 0, 64, 300 * number, 300 * number + 150, 150, 150, 0, curves), 0, 0)
            coarsening.coarsen(database, 1)
        assert database.execute("SELECT sum(bytes) FROM traces").fetchone()[0] <= 0.4e6
        days = History(database).spectrum(HistoryFilter(0, hours * 3600), rows=3)
    assert days.observed_s[:, 0] == pytest.approx([43_200] * 3)
    assert days.band_occupancy == pytest.approx([0.25, 0.5, 0.75], abs=0.005)
    assert days.mean_dbfs == pytest.approx(-3, abs=0.4)
    assert days.max_dbfs[0, 7] == pytest.approx(30, abs=0.15)


@pytest.mark.parametrize("max_mb", [None, 0.3])
def test_an_emitter_that_drives_past_shows_its_peak_and_a_period_has_its_own_figures(tmp_path, max_mb):
    config = replace(Config(), history=HistorySettings(max_mb=max_mb))
    with Watched(config, tmp_path / "h") as watched:
        for second in range(120):
            level = {"power_dbfs": -20 - abs(second - 30) / 2, "peak_dbfs": -17 - abs(second - 30) / 2}
            watched.frame(part("fm", 1e5, stop=10**6 // (1 + 3 * (second >= 60)), **level), length=10**6)
    with open_history(tmp_path / "h") as history:
        points = history.levels(1)
        (lifetime,), (later,) = history.emitters(), history.emitters(period(60, 200))
    top = max(points, key=lambda point: point["highest_dbfs"])
    assert (top["highest_dbfs"], top["peak_dbfs"], top["start_s"]) == (-20, -17, START_S + 30)
    assert len(points) == 120 or max_mb
    assert (lifetime["duty"], later["duty"], later["occupancy"]) == pytest.approx((0.63, 0.25, 0.25), abs=0.01)
    assert (later["first_seen_s"], later["known_since_s"], later["detections"]) == (START_S + 60, START_S, 60)
    assert (later["params"]["peak_dbfs"], later["params"]["power_dbfs"]) == pytest.approx((-32, -43.1), abs=0.1)


def test_an_empty_history_has_nothing_and_a_huge_question_is_refused(tmp_path):
    with open_history(tmp_path / "none") as history:
        assert (history.spectrum(), history.coverage(), history.gaps(), history.levels(1)) == (None, [], [], [])
        with pytest.raises(InputError, match="limit"):
            history.channels(HistoryFilter(), raster((0, 1e9), 1))


def test_occupancy_of_planted_traffic_is_within_two_points(tmp_path):
    samples, fractions = traffic.fm_calls(3)
    chunks = [Chunk("s", samples, Tuning(RATE, 450e6), 0)]
    replay(traffic.analyzer(), [chunks], tmp_path / "h").check()
    with open_history(tmp_path / "h") as history:
        channels = history.channels(HistoryFilter(), raster((449.6e6, 450.4e6), 25e3))
        (coverage,) = history.coverage()
    truth = [fractions.get(round(centre_hz - 450e6), 0) for centre_hz in channels.frequencies_hz]
    assert channels.occupancy[0] == pytest.approx(truth, abs=0.02)
    assert channels.band_occupancy[0] == pytest.approx(np.mean(truth), abs=0.005)
    assert (coverage.start_s, coverage.stop_s, coverage.observed_s) == pytest.approx((0, 3, 3))
    assert channels.floor_dbfs - 10 * np.log10(channels.rbw_hz / RATE) == pytest.approx(-40, abs=0.7)
