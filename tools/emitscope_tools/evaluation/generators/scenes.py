"""The frames of the `scenes` and `irregular` tasks."""

from dataclasses import replace

from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.irregular import jittered
from emitscope_tools.simulator.radar import RADAR_LABELS, periodic
from emitscope_tools.simulator.scene import Scene

TASK_RATE_HZ = 4e9
TASK_SAMPLES = 2**18


def task_scene(draw: Draw, snr_db: float, irregular: bool = False) -> Scene:
    """One real frame at 4 GS/s with one to three emitters of different kinds; in half the frames they overlap."""
    centre, overlapping = draw.uniform(0.9e9, 1.4e9), draw.chance(0.5)
    emitters = []
    for label in draw.rng.permutation(RADAR_LABELS)[: draw.integer(1, 3)]:
        carrier_hz = centre + draw.uniform(-100e6, 100e6) if overlapping else draw.uniform(0.8e9, 1.5e9)
        period, span = TASK_RATE_HZ / draw.uniform(90e3, 110e3), draw.uniform(50e6, 400e6) / TASK_RATE_HZ
        emitter = (jittered if irregular else periodic)(draw, str(label), TASK_SAMPLES, period, span)
        emitters.append(replace(emitter, carrier=carrier_hz / TASK_RATE_HZ, snr_db=snr_db))
    return Scene(emitters, TASK_SAMPLES, draw.seed(), real=True)
