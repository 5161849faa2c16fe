import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

import emitscope
from emitscope.export.extraction import write_extract
from support.file_writers import write_pair
from support.signals import RATE, noise

LENGTH, CENTRE_HZ = 600_000, 1e8
TONES = {0.123457: 0.25, 0.2: 1.0, 0.4: 0.5}


def box(start, stop, centre, width):
    low, high = (CENTRE_HZ + RATE * (centre + side * width / 2) for side in (-1, 1))
    return emitscope.Detection("cw", 1.0, start, stop, low, high, 0.0)


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    samples = sum(size * np.exp(2j * np.pi * tone * np.arange(LENGTH)) for tone, size in TONES.items()).astype("c8")
    folder = tmp_path_factory.mktemp("tones")
    samples.tofile(folder / "x.cf32")
    samples.real.tofile(folder / "x.f32")
    return {real: emitscope.open(folder / name, RATE, CENTRE_HZ) for real, name in enumerate(["x.cf32", "x.f32"])}


@given(st.booleans(), st.integers(0, 1000), st.integers(400_000, LENGTH), st.floats(-3.2, -1.2), st.floats(-0.5, 0.5))
def test_a_tone_keeps_its_level_and_phase_and_loses_its_neighbours(tones, real, start, stop, log_width, place):
    tone, width = 0.123457, 10**log_width
    samples, rate = emitscope.extract(tones[real], box(start, stop, tone - place * width, width))
    assert 2 <= rate / RATE / width <= 3.001
    assert len(samples) == np.ceil((stop - start) / round(RATE / rate))
    cycles = tone * start + place * width * RATE / rate * np.arange(len(samples))
    np.testing.assert_allclose(samples[64:-64], TONES[tone] * np.exp(2j * np.pi * cycles[64:-64]), atol=1e-3)


def test_the_whole_band_comes_back_as_it_was_and_a_short_burst_has_samples(tones):
    samples, rate = emitscope.extract(tones[False], box(100, 5000, 0, 1))
    assert rate == RATE
    np.testing.assert_allclose(samples, tones[False].read(100, 5000), atol=1e-5)
    assert len(emitscope.extract(tones[False], box(9000, 9400, 0.2, 1e-6)).samples) >= 16


@pytest.mark.parametrize("outside", [box(0, 100, 0.7, 0.1), box(LENGTH, LENGTH + 9, 0, 0.1)])
def test_another_recordings_detection_is_refused(tones, outside):
    with pytest.raises(ValueError, match="no samples at that time and frequency"):
        emitscope.extract(tones[False], outside)


def test_a_saved_extract_keeps_gaps_and_times_and_outlasts_a_nan(tmp_path):
    samples = noise(20_000)
    samples[4000] = np.nan
    first = {"core:sample_start": 0, "core:frequency": CENTRE_HZ, "core:datetime": "2027-01-01T00:00:00Z"}
    second = {"core:sample_start": 10_000, "core:frequency": CENTRE_HZ, "core:global_index": 50_000}
    recording = emitscope.open(write_pair(tmp_path, samples.tobytes(), {}, [first, second]))
    arguments = recording, 2000, 18_000, (CENTRE_HZ, CENTRE_HZ + 125e3), tmp_path / "out", [{"core:label": "x"}]
    for _ in range(2):
        saved = sigmf.fromfile(write_extract(*arguments))
    saved.validate()
    assert np.isfinite(saved.read_samples()).all()
    assert [(each["core:frequency"], each["core:datetime"][17:23]) for each in saved.get_captures()] == [
        (CENTRE_HZ + 62_500, "00.002"),
        (CENTRE_HZ + 62_500, "00.050"),
    ]
    assert saved.get_annotations() == [{"core:label": "x", "core:sample_start": 0, "core:sample_count": 4000}]
    with pytest.raises(ValueError, match="--force"):
        write_extract(*arguments[:4], tmp_path / "r")
    with pytest.raises(ValueError, match="holds other samples"):
        write_extract(recording, 0, *arguments[2:])
