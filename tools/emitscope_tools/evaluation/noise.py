"""The `noise` task: frames with nothing in them."""

from collections import Counter

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.figures import NOTHING, Result, event_rate
from emitscope_tools.evaluation.scenes import Analyze
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.receiver import Filter, Receiver
from emitscope_tools.simulator.scene import Scene


def score(analyze: Analyze, count: int, seed: int = 0) -> Result:
    """Frames take turns: complex and real, flat and with a roll-off and a DC spike."""
    confusion: Counter[tuple[str, str]] = Counter()
    for index in range(count):
        draw, real = Draw(EVALUATION_STREAM, seed, index), index % 2 == 1
        edge = draw.uniform(0.3, 0.45)
        shaped = Receiver(filter=Filter(-edge, edge, 0.5 - edge, draw.uniform(1, 20)), dc=draw.amplitude(-28, 25))
        scene = Scene([], TILE_SAMPLES, draw.seed(), real, shaped if index % 4 > 1 else Receiver())
        confusion.update((NOTHING, detection.label) for detection in analyze(scene.render()))
    figures = {"detections_per_1000_frames": event_rate(confusion.total(), count / 1000)}
    return Result("noise", None, count, figures, confusion)
