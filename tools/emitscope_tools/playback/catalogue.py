"""The scenes that `emitscope simulate` and ``--source sim:`` know by name."""

from dataclasses import replace

import numpy as np

from emitscope.samples import InputError
from emitscope_tools.evaluation.generators.bands import transmitters
from emitscope_tools.evaluation.generators.bands.catalogue import BUSY_BANDS, Band, backdrop, band_scene, land_mobile
from emitscope_tools.evaluation.generators.bands.plan import Plan
from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.air import random_scene
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst, keyed, train
from emitscope_tools.simulator.families import FAMILIES
from emitscope_tools.simulator.radar import radar_emitters
from emitscope_tools.simulator.scene import Scene

SCENE_HELP = (
    f"demo, radar, air, noise, a busy band ({', '.join(BUSY_BANDS)}), "
    f"or labels joined by commas ({', '.join(FAMILIES)})"
)
DEMO_SAMPLES = 2**24
USUAL_SAMPLES = 2**20
MAX_SCENE_SAMPLES = 2**26
"""Of one scene, whose bursts are all held in memory. A longer stream repeats it with fresh noise."""
SCENE_RATE_HZ = 2e6
USUAL_SNR_DB = 0.0
MAX_LABELS = 16


def named_scene(name: str, length: int | None, seed: int, real: bool, snr_db: float | None = None) -> Scene:
    """``snr_db`` sets every emitter's level."""
    if name in BUSY_BANDS:
        scene = band_scene(name, Draw(0, seed), real)
        return _at_level(replace(scene, length=length or scene.length), snr_db)
    length = min(max(length or (DEMO_SAMPLES if name == "demo" else USUAL_SAMPLES), 2**12), MAX_SCENE_SAMPLES)
    draw, span = Draw(0, seed), length // 2 if real else length
    if name == "air":
        scene = random_scene(draw, length, real)
    else:
        if name == "demo":
            emitters = _demo(draw, span)
        elif name == "radar":
            emitters = radar_emitters(draw, span)
        else:
            emitters = [] if name == "noise" else _side_by_side(draw, name.split(","), span)
        scene = Scene([emitter.as_real_if() if real else emitter for emitter in emitters], length, draw.seed(), real)
    if name == "demo":
        scene = replace(scene, backdrop=backdrop(DEMO_BAND, draw, real))
    return _at_level(scene, snr_db)


def usual_tuning(name: str, real: bool) -> tuple[float, float]:
    """The sample rate and the centre frequency that a scene is made for. Real samples start at the band's low edge."""
    if name not in BUSY_BANDS:
        return SCENE_RATE_HZ, 0.0
    band = BUSY_BANDS[name]
    return (2 * band.rate_hz, band.centre_hz - band.rate_hz / 2) if real else (band.rate_hz, band.centre_hz)


def _at_level(scene: Scene, snr_db: float | None) -> Scene:
    if snr_db is None:
        return scene
    if scene.backdrop:
        signals = [replace(signal, snr_db=snr_db) for signal in scene.backdrop.signals]
        scene = replace(scene, backdrop=replace(scene.backdrop, signals=signals))
    return replace(scene, emitters=[replace(emitter, snr_db=snr_db) for emitter in scene.emitters])


def _side_by_side(draw: Draw, labels: list[str], length: int) -> list[Emitter]:
    """A random member of each label's family, in a fraction of the band of its own."""
    if not set(labels) <= set(FAMILIES) or len(labels) > MAX_LABELS:
        raise InputError(
            f"no scene is called {','.join(labels)[:80]!r}; choose {SCENE_HELP}, up to {MAX_LABELS} of them"
        )
    emitters, fraction = [], 0.9 / len(labels)
    for index, label in enumerate(labels):
        drawn = (FAMILIES[label](draw, 0, length) for _ in range(1000))
        emitter = next((emitter for emitter in drawn if np.ptp(emitter.band()) < 0.8 * fraction), None)
        if emitter is None:
            raise InputError(f"{length} samples are too few for {len(labels)} emitters side by side")
        carrier = (index + draw.uniform(0.55, 0.6)) * fraction - 0.45 - float(np.mean(emitter.band()))
        emitters.append(replace(emitter, carrier=carrier, snr_db=USUAL_SNR_DB))
    return emitters


def _demo_traffic(plan: Plan) -> None:
    """The everyday traffic between the emitters of `_demo`."""
    land_mobile(plan, (-27, -26, -24, -23, -22, -20, -19, -17, 25, 26, 28), highest_db=30)
    transmitters.cell(plan, -50e3, 16, blocks=8, load=1, spacing_hz=1000)
    transmitters.single_carrier(plan, 520e3, 20, "psk8", 50e3)
    transmitters.noise_block(plan, 930e3, 12, 50e3)


DEMO_BAND = Band(_demo_traffic, SCENE_RATE_HZ, 434e6, DEMO_SAMPLES / 4 / SCENE_RATE_HZ)
"""It repeats four times in the demo, as the whole would take 130 MB."""


def _demo(draw: Draw, length: int) -> list[Emitter]:
    """Emitters that come and go, three of them on top of each other, most of them weaker than the noise."""

    def during(start: float, stop: float) -> np.ndarray:
        return burst(start * length, stop * length)

    bits = draw.rng.integers(0, 2, 512)
    hops = waveforms.frequency_keyed("hop", np.linspace(-0.06, 0.06, 7)[draw.rng.permutation(7)], 3000)
    barker = waveforms.phase_keyed("bpsk", waveforms.BARKER[13], 400)
    fsk = waveforms.frequency_keyed("fsk2", (bits - 0.5) * 0.03, 100)
    qpsk = waveforms.phase_keyed("qpsk", waveforms.phasor(draw.rng.integers(0, 4, 4096) / 4), 24, 0.35)
    key_fob = keyed(np.column_stack([bits, 1 - bits]).ravel()[:400], 0.22 * length, min(400, length / 2000))
    return [
        Emitter(waveforms.sweep("lfm", 0.16, 20_000), -0.27, -12, during(0.0, 0.55)),
        Emitter(waveforms.carrier(), -0.25, -12, train(0.06 * length, 0.7 * length, 16_000, 6000)),
        Emitter(waveforms.sweep("fm_sin", 0.1, 26_000), -0.34, -12, during(0.3, 0.9)),
        Emitter(hops, 0.36, -12, during(0.12, 0.45)),
        Emitter(waveforms.sweep("fm_tri", 0.12, 24_000), 0.35, -15, during(0.6, 0.97)),
        Emitter(barker, -0.08, -10, train(0.5 * length, 0.85 * length, 15_000, 5200), lead=None),
        Emitter(waveforms.carrier(), 0.05, 20, key_fob, ramp=8),
        *(Emitter(fsk, 0.12, 3, during(start, start + 0.004)) for start in (0.03, 0.4, 0.66)),
        Emitter(qpsk, 0.21, 2, during(0.75, 0.8)),
    ]
