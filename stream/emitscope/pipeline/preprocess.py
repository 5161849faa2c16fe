"""The second stage's work: transforms each frame."""

from dataclasses import replace

from emitscope.analysis.transform import transform
from emitscope.analysis.warm_up import warm_up_frames
from emitscope.pipeline.items import Job
from emitscope_engines.device import Device


class Preprocessing:
    def __init__(self, device: Device, keep_samples: bool) -> None:
        self._device, self._keep_samples = device, keep_samples
        for samples in warm_up_frames():
            transform(samples, device.place)

    def __call__(self, job: Job) -> Job:
        # A view would hold on to the whole frame.
        kept = job.content[-job.span.fresh_count :].copy() if self._keep_samples else None
        return replace(job, content=transform(job.content, self._device.place), samples=kept)
