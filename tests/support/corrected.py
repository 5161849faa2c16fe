"""Emissions to correct and to name, with their embeddings."""

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.identify.examples import example_of
from emitscope.analysis.identify.learned import LearnedLabels
from emitscope.analysis.offline import emissions
from emitscope.samples import Chunk, Tuning
from emitscope_engines.device import CPU
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.unknown import KNOWN, lone_scene
from emitscope_tools.simulator.draws import Draw
from support.new_waveforms import LENGTH, example
from support.signals import RATE


def strongest(frames):
    """Each frame's detection of the most energy, or None."""
    analyzer = Analyzer(CPU)
    return [
        max(
            emissions(analyzer, [Chunk("", samples, Tuning(RATE, 0.0), 0)]),
            key=lambda found: 10 ** (found.snr_db / 10) * found.duration_s,
            default=None,
        )
        for samples in frames
    ]


def fresh(kind, count):
    frames = (example(kind, np.random.default_rng([*kind.encode(), index]))[0] for index in range(count))
    return strongest(samples.astype(np.complex64) for samples in frames)


def known(count):
    """Of each of the simulator's families in turn, with its true label, at 8 to 25 dB in band."""
    labels = [list(KNOWN)[index % len(KNOWN)] for index in range(count)]
    draws = (Draw(EVALUATION_STREAM, index) for index in range(count))
    scenes = (
        lone_scene(draw, KNOWN[label], draw.uniform(8, 25), LENGTH) for label, draw in zip(labels, draws, strict=True)
    )
    return list(zip(labels, strongest(scene.render() for scene in scenes), strict=True))


def outcome(kind, examples, others):
    """Corrects the first five that count as examples. Gives the F1 on the rest, and the accuracy lost on ``others``."""
    taught = [found for found in examples if found and example_of(found)][:5]
    learned = LearnedLabels((kind, [example_of(found)]) for found in taught)
    hits = [bool(found) and learned.renamed(found).label == kind for found in examples if found not in taught]
    taken = [label == found.label for label, found in others if found and learned.renamed(found).label == kind]
    return 2 * sum(hits) / (len(hits) + sum(hits) + len(taken)), sum(taken) / len(others)
