"""The scoring itself is checked with made-up answers, whose right score is known."""

import json
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from emitscope import Detection
from emitscope_tools.evaluation import EVALUATION_STREAM, figures, scenes, unknown
from emitscope_tools.evaluation.figures import NOTHING
from emitscope_tools.evaluation.generators.scenes import TASK_RATE_HZ, task_scene
from emitscope_tools.evaluation.generators.unseen import UNSEEN, frank_code, p4_code
from emitscope_tools.evaluation.matching import Target, covers, simultaneous
from emitscope_tools.evaluation.tally import Tally
from emitscope_tools.evaluation.tasks import TASKS, Evaluation
from emitscope_tools.simulator.draws import Draw
from support.commands import printed
from support.floors import floor
from support.signals import RATE

BAND = (100e3, 200e3)


def found(label, start=0, stop=1000, band=BAND, confidence=0.9):
    return Detection(label, confidence, start, stop, *band, 0.0)


@cache
def scored(task, snr_db, examples):
    return Evaluation(seed=1).run(task, examples, snr_db).figures


@pytest.mark.parametrize(
    ("task", "snr_db", "examples", "figure", "least"),
    [
        ("pulses", -6, 1200, "accuracy", floor(0.97, 1200)),
        ("pulses", -12, 1200, "accuracy", 0.73),
        ("scenes", -21, 100, "f1", 0.95),
        ("scenes", 20, 100, "f1", 0.96),
        ("irregular", -21, 100, "f1", floor(0.82, 200)),
        ("irregular", 0, 100, "f1", floor(0.98, 200)),
        ("bands", None, 9, "found", floor(0.97, 200)),
        ("bands", None, 9, "named", 0.92),
        ("bands", None, 9, "measured", 0.85),
        ("parameters", -12, 60, "all", 0.9),
        ("unknown", 10, 60, "unseen_called_unknown", 0.8),
    ],
)
def test_the_shipped_weights_reach_their_targets(task, snr_db, examples, figure, least):
    """A floor is the target itself, or under one standard error below it: `scenes` at +20 dB has 0.97."""
    assert scored(task, snr_db, examples)[figure].value >= least


@pytest.mark.parametrize(
    ("task", "snr_db", "examples", "figure", "most"),
    [
        ("noise", None, 160, "detections_per_1000_frames", 1),
        ("unknown", 10, 60, "known_called_unknown", 0.03),
        ("calibration", None, 100, "scenes_error", 0.05),
        ("calibration", None, 100, "pulses_error", 0.05),
        ("bands", None, 9, "extra", 1 - floor(0.95, 200)),
        ("bands", None, 9, "pieces", 1.15),
    ],
)
def test_the_shipped_weights_stay_within_their_limits(task, snr_db, examples, figure, most):
    assert scored(task, snr_db, examples)[figure].value <= most


def test_the_command_scores_every_task_and_plots_it(tmp_path, capsys):
    lines = printed(capsys, "evaluate", "--count", 1, "--snr", -6, 10, "--json", "--plot", tmp_path / "new/all.png")
    results = list(map(json.loads, lines))
    assert [(result["task"], result["snr_db"]) for result in results] == [
        (task, snr_db) for task, defaults in TASKS.items() for snr_db in ([-6, 10] if defaults.snrs_db else [None])
    ]
    for result in results:
        assert result["intervals"]
        assert all(low <= result[name] <= high for name, (low, high) in result["intervals"].items())
    assert sum(sum(row.values()) for row in results[0]["confusion"].values()) == 1
    assert (tmp_path / "new/all.png").read_bytes().startswith(b"\x89PNG")


def test_the_text_shows_intervals_and_confusion(capsys):
    lines = printed(capsys, "evaluate", "--task", "pulses", "--snr", 20, "--count", 12, "--confusion")
    assert lines[0] == "pulses at +20 dB, of 12"
    assert lines[1].split() == ["accuracy", "1.000", "(0.757", "to", "1.000)"]
    assert lines[-1].split() == ["lfm", ".", ".", ".", ".", ".", "2"]


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (7, 10), (200, 200), (970, 1000)])
def test_independent_trials_get_wilsons_interval(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert figures.proportion(np.arange(trials) < hits) == pytest.approx((hits / trials, *expected), abs=1e-4)


def test_trials_that_fall_together_count_once():
    hits = np.arange(50) < 40
    assert figures.proportion(3 * hits, 3) == pytest.approx(figures.proportion(hits))


def test_no_events_still_have_an_upper_limit():
    assert figures.event_rate(0, 2) == pytest.approx((0, 0, -np.log(0.025) / 2))


def test_calibration_error_is_the_gap_within_each_bin():
    confidences = np.repeat([0.95, 0.25], 100)
    right = np.concatenate([np.arange(100) < 85, np.arange(100) < 55])  # 0.1 too confident, and 0.3 too doubtful
    assert figures.calibration_error(confidences, right, np.arange(200)).value == pytest.approx(0.2)


def test_a_tally_worked_by_hand():
    tally, sweep = Tally(), Target("lfm", 0, 1000, BAND)
    tally.add([sweep], [found("lfm", confidence=0.9), found("lfm", confidence=0.8)], RATE)  # one is a repeat
    tally.add([sweep], [found("hop", confidence=0.99), found("lfm", confidence=0.7)], RATE)  # the right label wins
    tally.add([sweep], [found("lfm", stop=499, confidence=0.6)], RATE)  # too short
    tally.add([sweep], [found("lfm", band=(140e3, 240e3), confidence=0.5)], RATE)  # too far off
    tally.add([Target("hop", 0, 1000, BAND)], [found("lfm", confidence=0.4)], RATE)
    tally.add([Target("am", 0, 1000, (0, 10))], [found("am", band=(2000, 2010))], RATE)  # both are widened
    scores = {name: figure.value for name, figure in tally.figures().items()}
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx((3 / 8, 3 / 6, 6 / 14))
    assert scores["map"] == pytest.approx(((1 + 2 / 3) / 4 + 0 + 1) / 3)
    assert tally.f1_by_label()["lfm"].value == pytest.approx(4 / 10)
    assert tally.confusion == {
        ("lfm", "lfm"): 2, ("am", "am"): 1, ("hop", "lfm"): 1,
        ("lfm", NOTHING): 2, (NOTHING, "lfm"): 3, (NOTHING, "hop"): 1,
    }  # fmt: skip


def test_an_empty_tally_has_no_figures():
    tally = Tally()
    tally.add([], [], RATE)
    assert tally.figures() == {}


def test_pieces_cover_a_target_together_but_count_shared_time_once():
    target = Target("lfm", 0, 1000, BAND)
    assert (
        covers([target], [found("lfm", 0, 300), found("hop", 700, 2000), found("lfm", 5, 90)], RATE)[0].label == "lfm"
    )
    assert covers([target], [found("lfm", 0, 400), found("lfm", 50, 450)], RATE)[0] == (None, [0, 1])
    assert covers([target], [found("lfm", band=(300e3, 400e3))], RATE)[0] == (None, [])


spans = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 10)), max_size=8)


@given(spans, spans)
def test_the_sweep_finds_every_simultaneous_pair_once(first, second):
    pairs = simultaneous([Target("", a, a + n, None) for a, n in first], [found("", b, b + m) for b, m in second])
    assert sorted(pairs) == [
        (i, j) for i, (a, n) in enumerate(first) for j, (b, m) in enumerate(second) if a < b + m and b < a + n
    ]


def test_a_missing_parameter_is_wrong_and_the_truth_is_the_tasks():
    def oracle(params):
        indices = count()
        return lambda samples: [
            replace(
                found(truth.label, 0, len(samples), (truth.low * TASK_RATE_HZ, truth.high * TASK_RATE_HZ)),
                snr_db=-10.5,
                params=params(truth),
            )
            for truth in task_scene(Draw(EVALUATION_STREAM, 0, next(indices)), -12).truths()
        ]

    bare = scenes.score_parameters(oracle(lambda truth: {}), -12, 12).figures
    assert {name: figure.value for name, figure in bare.items()} == {
        "all": 0, "period": 0, "sweep": 0, "pulse_width": 0, "snr": 1,
    }  # fmt: skip
    with pytest.MonkeyPatch.context() as patch:  # every emitter repeats at 90 to 110 kHz
        patch.setattr(scenes, "TOLERANCES", {"period": 0.11, "pulse_width": 0.11, "sweep": 0.001})
        typical = oracle(
            lambda truth: {"period_s": 1e-5, "pulse_width_s": 5e-6, "sweep_hz": (truth.high - truth.low) * 4e9}
        )
        assert scenes.score_parameters(typical, -12, 12).figures["all"].value == 1


@pytest.mark.parametrize("code", [frank_code(4), frank_code(7), p4_code(16), p4_code(45)])
def test_the_polyphase_codes_have_perfect_periodic_autocorrelation(code):
    np.testing.assert_allclose(np.abs(np.fft.fft(np.exp(2j * np.pi * code))) ** 2, len(code))


@pytest.mark.parametrize("family", UNSEEN)
@pytest.mark.parametrize("seed", range(3))
def test_an_unseen_family_has_the_stated_level_in_its_band(family, seed):
    scene = unknown.lone_scene(Draw(seed), UNSEEN[family], 10, 2**15)
    ((_, _, _, low, high, _),), (emitter,) = scene.truths(), scene.emitters
    signal = emitter.render(0, scene.length)[1]
    frequencies, spectrum = np.fft.fftfreq(len(signal)), np.abs(np.fft.fft(signal)) ** 2
    assert spectrum[(frequencies > low - 1e-3) & (frequencies < high + 1e-3)].sum() > 0.85 * spectrum.sum()
    noise_in_band = (high - low) * (2 if scene.real else 1)
    assert np.mean(np.abs(signal[signal != 0]) ** 2) / noise_in_band == pytest.approx(10, rel=0.1)
