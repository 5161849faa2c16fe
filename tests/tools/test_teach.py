"""Evaluating on, and learning from, a folder of annotated recordings."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.propose import detector
from emitscope.analysis.propose.boxes import Candidate, Fitted
from emitscope.analysis.transform import tile_at, transform
from emitscope.dsp.image import ROWS
from emitscope.dsp.zoom import Box
from emitscope.export.outputs import register
from emitscope.samples import Chunk, InputError, Tuning
from emitscope.sigmf.annotations import annotation
from emitscope.sigmf.writing import write_recording
from emitscope.sources.source import Overrides
from emitscope.waveforms import LABELS
from emitscope_engines.device import CPU
from emitscope_engines.engine import NETWORKS, SHIPPED_MODEL
from emitscope_tools.annotated import read_folder, without_predictions
from emitscope_tools.evaluation import recordings
from emitscope_tools.evaluation.tasks import Evaluation
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.training.teaching.examples import GRID
from emitscope_tools.training.teaching.recipes import recipe
from emitscope_tools.training.teaching.training_set import prepare
from support import CHECKOUT, OUTSIDE_DATA
from support.commands import printed
from support.floors import floor
from support.new_waveforms import CENTRE_HZ, LENGTH, as_a_whole, example, write, write_examples
from support.signals import RATE, at_frequency, fsk, labels, noise, placed, sawtooth, sweep_and_train

STORED = OUTSIDE_DATA / "stored-e9dbef2"
SWEEP = placed(sawtooth(60_000, 0.1, 0.2, 10_000), 20_000, LENGTH)
PACKET = placed(fsk(30_000, [-0.3, -0.26], 200, 3), 90_000, LENGTH)
SPUR = at_frequency(0.4, LENGTH, -12)


def box(label, start=20_000, count=60_000, low=0.1, high=0.2, centre_hz=CENTRE_HZ):
    return {
        "core:label": label,
        "core:sample_start": start,
        "core:sample_count": count,
        "core:freq_lower_edge": centre_hz + low * RATE,
        "core:freq_upper_edge": centre_hz + high * RATE,
    }


def packet_box(label):
    return box(label, 90_000, 30_000, -0.305, -0.255)


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer(CPU)


@pytest.fixture
def read(tmp_path, analyzer):
    return lambda: read_folder(tmp_path, Overrides(), analyzer.networks.labels)


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ([box("lfm"), packet_box("fsk2")], {"f1": 1, "found": 1, "named": 1, "clutter": 0, "pieces": 1}),
        ([box(" LFM\n", centre_hz=0), packet_box("Fsk2")], {"f1": 1, "named": 1}),
        ([box("lfm")], {"precision": 0.5, "recall": 1, "clutter": 1}),
        ([box("lfm"), packet_box(None)], {"f1": 1, "found": 1, "clutter": 0}),
        ([box("lfm"), packet_box("hop")], {"f1": 0.5, "found": 1, "named": 0.5}),
        ([box("lfm"), packet_box("fsk2"), box("am", low=-0.1, high=-0.05)], {"recall": 2 / 3, "found": 2 / 3}),
        ([as_a_whole("lfm"), as_a_whole("fsk2")], {"f1": 1, "named": 1}),
        ([as_a_whole("lfm"), as_a_whole("am")], {"f1": 0.5, "named": 0.5}),
    ],
)
def test_a_folder_is_scored_and_its_spur_is_not_held_against_it(tmp_path, read, analyzer, annotations, expected):
    write(tmp_path / "deep/er/one", SWEEP + PACKET + SPUR + noise(LENGTH), annotations)
    figures = recordings.score(analyzer, read()).figures
    assert {name: figures[name].value for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("annotations", "cause"),
    [
        ([], "no annotation with a core:label"),
        ([box("x", start=LENGTH)], r"bad\.sigmf-meta: an annotation starts at sample 131072"),
        ([box("x", centre_hz=2e9)], r"bad\.sigmf-meta: .* outside the recording's"),
        ([box("x" * 65)], "at most 64 printable"),
        ([box("x\x1b[2J")], "at most 64 printable"),
        ([box("x") | {"emitscope:channel": 1}], "only 1"),
        ([box(str(number)) for number in range(120)], "limit of 128"),
    ],
)
def test_bad_annotations_are_refused_with_their_cause(tmp_path, read, analyzer, annotations, cause):
    write(tmp_path / "bad", noise(LENGTH), annotations)
    with pytest.raises(InputError, match=cause):
        prepare(read(), analyzer)


def edit(meta, change=lambda note: None, **options):
    document = json.loads(meta.read_text(), **options)
    change(document["annotations"][0])
    meta.write_text(json.dumps(document))


@pytest.mark.parametrize("writer", ["scan", "capture", "released capture"])
def test_emitscopes_own_annotations_teach_only_once_corrected_or_confirmed(tmp_path, read, capsys, writer):
    def taught():
        return [note.label for each in without_predictions(read(), LABELS) for note in each.annotations]

    samples = (SWEEP + PACKET + noise(LENGTH)).astype(np.complex64)
    if writer == "scan":
        write(tmp_path / "a", samples, [])
        printed(capsys, "scan", tmp_path / "a.sigmf-meta", "--sigmf", tmp_path / "a")
    elif writer == "capture":
        found = [emitscope.Detection(label, 1.0, 5100, 9000, 1e5, 2e5, 3.0, {"pulse_count": 3}) for label in LABELS[:2]]
        write_recording(tmp_path / "a", [Chunk("", samples, Tuning(RATE, 0.0), 5000)], map(annotation, found))
    else:
        shutil.copytree(CHECKOUT / "tests/data/stored-e9dbef2/captures", tmp_path, dirs_exist_ok=True)
    (meta,) = tmp_path.glob("*.sigmf-meta")
    edit(meta, parse_float=lambda text: int(float(text)) if float(text).is_integer() else float(text))  # as jq saves
    with pytest.raises(InputError, match="own and unedited"):
        taught()
    original, label = meta.read_text(), read()[0].annotations[0].label
    changes = {"mine": lambda note: note.update({"core:label": "mine"}), label: lambda note: note.pop("core:generator")}
    if writer != "released capture":
        changes["qam"] = lambda note: note.update({"core:label": "qam"})
    for expected, change in changes.items():
        meta.write_text(original)
        edit(meta, change)
        assert taught() == [expected]


def test_a_label_on_nothing_but_noise_is_refused(tmp_path, read, analyzer, caplog):
    write(tmp_path / "quiet", noise(LENGTH), [as_a_whole("ghost")])
    with pytest.raises(InputError, match="no usable example is left of 'ghost'"):
        prepare(read(), analyzer)
    assert "quiet.sigmf-meta" in caplog.text


def test_a_recording_labelled_as_a_whole_teaches_what_recurs_and_not_what_is_loudest(tmp_path, read, analyzer):
    write(tmp_path / "a", SWEEP + SPUR + noise(LENGTH), [as_a_whole("Radar")])
    write(tmp_path / "b", SWEEP + 3 * PACKET + noise(LENGTH, 1), [as_a_whole("radar ")])
    write(tmp_path / "c", SWEEP + 3 * PACKET + noise(LENGTH, 2), [as_a_whole("fsk2")])
    meta = tmp_path / "c.sigmf-meta"
    document = json.loads(meta.read_text())
    document["global"]["emitscope:label"] = "RADAR"
    meta.write_text(json.dumps(document), encoding="utf-8-sig")
    radar, packet = prepare(read(), analyzer).classes
    assert (radar.label, radar.nearest_label, len(radar.boxed), packet.label) == ("Radar", "lfm", 3, "fsk2")
    for each in radar.boxed:
        assert each.box == pytest.approx((20_000 / ROWS, 80_000 / ROWS, GRID.row(0.1), GRID.row(0.2)), abs=6)


@pytest.fixture(scope="module")
def awkward_training_set(tmp_path_factory, analyzer):
    """Real and complex; long, short, noiseless and at the band's edge."""
    folder, chirp = tmp_path_factory.mktemp("awkward"), sawtooth(3000, 0.39, 0.49, 3000, 20)
    write(folder / "complex", 1e-20 * (10 * SWEEP + noise(LENGTH)), [box("a")])
    write(folder / "real", 1e20 * (10 * SWEEP + noise(LENGTH)).real, [box("b")])
    write(folder / "short", chirp + noise(3000), [box("c", 0, 3000, 0.39, 0.49)])
    write(folder / "noiseless", placed(chirp, 0, LENGTH), [box("d", 0, 3000, 0.39, 0.49)])
    write(folder / "faint-cut-out", noise(300), [as_a_whole("e")])
    return prepare(read_folder(folder, Overrides(), ()), analyzer)


@settings(max_examples=40)
@given(st.integers(0, 3), st.sampled_from([16, 64, 256]), st.integers(0, 10**6))
def test_a_varied_example_stays_in_its_box_at_its_stated_level(awkward_training_set, number, columns, seed):
    frame = awkward_training_set.classes[number].frame(Draw(seed), columns)
    ((_, (start, stop, low, high)),) = frame.boxes
    inside = frame.samples[int(start * ROWS) : int(stop * ROWS)]
    powers = np.fft.fftshift(np.abs(np.fft.fft(inside * np.kaiser(len(inside), 1), norm="forward")) ** 2)
    rows = np.arange(len(powers)) * ROWS / len(powers)
    in_band = (rows >= low - 1) & (rows <= high + 1)
    assert powers[in_band].mean() > 1.5 * powers[~in_band].mean()
    excess = powers[in_band].sum() - in_band.mean()
    assert 10 * np.log10(excess) == pytest.approx(frame.snr_db, abs=2.5)


@pytest.mark.parametrize("network", NETWORKS)
def test_awkward_examples_make_sound_batches(awkward_training_set, network):
    assert awkward_training_set.classes[-1].cut_outs
    made = recipe(network, awkward_training_set, SHIPPED_MODEL)
    for seed in range(3):
        inputs, targets = made.batch(Draw(seed))
        assert all(np.isfinite(values).all() and len(values) == len(targets) for values in inputs.values())
        assert len(made.card.labels) in targets.shape


def test_a_fit_does_not_overrule_a_taught_label(monkeypatch):
    def candidate(low, high, label="unknown", fitted=None):
        return Candidate(Box(0, 100, low, high), 1.0, np.equal(networks.labels, label) * 1.0, fitted)

    networks = SimpleNamespace(labels=("unknown", "mine"), taught=np.array([False, True]))
    networks.view_opinion = lambda views: [view.probabilities for view in views]
    fit, taught = Fitted({"period": 10.0}, 1.0), [candidate(100, 140, "mine"), candidate(300, 340, "mine")]
    its_tones_and_a_repeat = [candidate(*rows, fitted=fit) for rows in ((105, 106), (135, 136), (301, 339))]
    other_fit, other_box = candidate(200, 240, fitted=fit), candidate(110, 130)
    monkeypatch.setattr(detector, "decode", lambda *_: [*taught, other_box])
    monkeypatch.setattr(detector, "with_fitted_trains", lambda given, *_: given)
    monkeypatch.setattr(detector, "with_fitted_sweeps", lambda given, *_: [*given, *its_tones_and_a_repeat, other_fit])
    found = detector.detected(transform(noise(LENGTH)), [tile_at(noise(LENGTH), 0)], [None], [], networks)
    assert {each.view.box for each in found} == {each.box for each in (*taught, other_fit, other_box)}


@pytest.mark.skipif(not STORED.is_dir(), reason="needs the model that e9dbef2 was taught")
@pytest.mark.parametrize("number", range(4))
def test_a_model_that_e9dbef2_was_taught_still_names_its_recordings(number):
    path = STORED / f"p4/p4-{number}.sigmf-meta"
    (truth,) = json.loads(path.read_text())["annotations"]
    samples = np.fromfile(path.with_suffix(".sigmf-data"), np.complex64)
    detections = emitscope.analyze(samples, 1e6, 433e6, model=STORED / "model")
    (found,) = (each for each in detections if each.label == "p4")
    assert truth["core:freq_lower_edge"] < found.params["carrier_hz"] < truth["core:freq_upper_edge"]
    assert found.stop_sample - found.start_sample == pytest.approx(truth["core:sample_count"], rel=0.2)
    assert labels(detections) == ["p4"]


def test_a_new_label_is_learnt_and_the_old_ones_are_kept(tmp_path, capsys, caplog):
    """A far shorter run than the default, on boxed recordings and on others labelled as a whole."""
    model, name = tmp_path / "model", "Tone $comb$"
    write_examples(tmp_path / "taught/boxed", 10, 0, ["comb"])
    write_examples(tmp_path / "taught/whole", 10, 2, ["comb"], whole=True)
    write_examples(tmp_path / "fresh", 20, 1, ["comb"])
    for meta in tmp_path.rglob("*.sigmf-meta"):
        meta.write_text(meta.read_text().replace('"comb"', f'"{name}"'))
    register(*shutil.copytree(SHIPPED_MODEL, model).iterdir())  # an earlier result is replaced, never resumed
    with caplog.at_level("INFO"):
        printed(capsys, "train", "--data", tmp_path / "taught", "--out", model, "--steps", 80)
    assert f"{name}: 20 examples; new" in caplog.text
    assert "% of its own examples" in caplog.messages[-1]
    scoring = ("--data", tmp_path / "fresh", "--model", model, "--json", "--plot", tmp_path / "fresh.png")
    assert json.loads(printed(capsys, "evaluate", *scoring)[0])["f1"] >= floor(0.9, 20)
    samples, truth = example("comb", np.random.default_rng(5))
    cut_out = samples[truth["core:sample_start"] :][:2000]
    assert emitscope.classify([cut_out], RATE, model=model)[0].label == name
    assert labels(emitscope.analyze(sweep_and_train(2**18), RATE, model=model)) == ["lfm", "pulse"]
    before, after = (Evaluation(model=each).run("pulses", 300, -6).figures["accuracy"] for each in (None, model))
    assert after.value > before.value - 0.02


def test_failed_training_leaves_the_old_model_whole(tmp_path, capsys, caplog):
    register(*shutil.copytree(SHIPPED_MODEL, tmp_path / "model").iterdir())
    write(tmp_path / "data/broken", np.where(np.arange(LENGTH) == 50_000, np.nan, SWEEP), [box("x")])
    printed(capsys, "train", "--data", tmp_path / "data", "--out", tmp_path / "model", status=1)
    assert "broken.sigmf-meta: sample 50000 is NaN" in caplog.messages[-1]
    assert {path.name: path.read_bytes() for path in (tmp_path / "model").iterdir()} == {
        path.name: path.read_bytes() for path in SHIPPED_MODEL.iterdir()
    }
