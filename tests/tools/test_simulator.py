from dataclasses import replace

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

from emitscope_tools.evaluation.generators.scenes import task_scene
from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.air import random_scene
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst, train
from emitscope_tools.simulator.families import FAMILIES
from emitscope_tools.simulator.receiver import Receiver
from emitscope_tools.simulator.scene import Scene

LENGTH = 2**16
SILENT = Receiver(noise_level=0)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("label", FAMILIES)
def test_every_family_is_where_and_as_strong_as_its_truth_says(label, real):
    for seed in range(12):
        emitter = replace(FAMILIES[label](Draw(seed), 5000, 60_000), carrier=0.01, snr_db=10, off_level=0)
        emitter = emitter.as_real_if() if real else emitter
        scene = Scene([emitter], 2 * LENGTH, 0, real, SILENT)
        (truth,), samples = scene.truths(), scene.render()
        on = np.flatnonzero(samples)
        assert truth.label == label
        assert (on[0], on[-1]) == pytest.approx((truth.start, truth.stop), abs=4)
        assert 10 * np.log10(np.sum(np.abs(samples) ** 2) / np.diff(emitter.bursts).sum()) == pytest.approx(10, abs=1.5)
        spectrum, frequency = np.abs(scipy.fft.fft(samples)) ** 2, np.fft.fftfreq(len(samples))
        frequency = np.abs(frequency) if real else frequency
        # A periodic sweep's power lies in lines, and the outermost may fall just past its extreme frequency.
        half_line = 0.5 / emitter.waveform.params.get("period", np.inf) / emitter.stretch
        inside = (frequency >= truth.low - half_line) & (frequency <= truth.high + half_line)
        assert spectrum[inside].sum() > 0.8 * spectrum.sum()


@pytest.mark.parametrize("label", ["lfm", "fm_tri", "fm_sin"])
def test_a_sweep_follows_its_stated_frequency(label):
    waveform, time = waveforms.sweep(label, 0.2, 1000.0), np.arange(3000.0)
    np.testing.assert_allclose(np.diff(waveform.cycles(time)), waveform.frequency(time[:-1] + 0.5), atol=1e-4)
    assert (waveform.low, waveform.high) == (-0.1, 0.1)


@pytest.mark.parametrize("real", [False, True])
def test_noise_has_unit_power(real):
    assert np.mean(np.abs(Scene([], 2**18, 1, real).render()) ** 2) == pytest.approx(1, abs=0.01)


@given(st.integers(0, 10_000), st.booleans(), st.integers(1, 19_999))
def test_a_scene_is_seeded_and_the_same_however_it_is_cut(seed, real, cut):
    scene = random_scene(Draw(seed), 20_000, real)
    scene = replace(scene, receiver=replace(scene.receiver, step=None))
    whole, parts = scene.render(), np.concatenate([scene.render(0, cut), scene.render(cut)])
    assert whole.dtype == (np.float32 if real else np.complex64)
    np.testing.assert_allclose(parts, whole, atol=0.01 * np.abs(whole).max() + 1e-6)
    np.testing.assert_array_equal(*(random_scene(Draw(seed), 20_000, real).render() for _ in range(2)))


def test_one_burst_is_cw_and_several_are_a_pulse_train():
    emitter = Emitter(waveforms.carrier(), 0.1, 0, train(100, 5000, 1000, 200))
    assert [truth[:3] for truth in emitter.truths(0, 900)] == [("cw", 100, 300)]
    assert [truth[:5] for truth in emitter.truths(0, 9000)] == [("pulse", 100, 4300, 0.1 - 1 / 200, 0.1 + 1 / 200)]


def test_clipping_makes_a_product_at_minus_three_times_the_carrier():
    emitter = Emitter(waveforms.carrier(), 0.0625 + 1 / LENGTH, 40, burst(0, LENGTH))
    spectrum = np.abs(np.fft.fft(Scene([emitter], LENGTH, 0, receiver=Receiver(clip=70)).render()))
    assert -25 < 20 * np.log10(spectrum[-3 * 4097] / spectrum[4097]) < -14


def test_the_scenes_task_is_as_specified():
    scenes = [task_scene(Draw(seed), -15) for seed in range(200)]
    assert {len(scene.emitters) for scene in scenes} == {1, 2, 3}
    for scene in scenes:
        truths = scene.truths()
        assert len({truth.label for truth in truths}) == len(scene.emitters)
        assert all(0.6e9 <= truth.low * 4e9 < truth.high * 4e9 <= 1.71e9 for truth in truths)
        assert all(truth.stop - truth.start > 0.8 * 2**18 for truth in truths)
