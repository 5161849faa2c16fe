"""The second stage's work: each frame's cyclic means, IFFTs and CWD. On a GPU the detector runs in the same graph."""

from emitscope.analysis.analyzer import Preprocessor
from emitscope.analysis.framing import Frame
from emitscope.analysis.warm_up import warm_up_frames
from emitscope.pipeline.items import Job
from emitscope.pipeline.loop import Work


class Preprocessing(Work):
    def __init__(self, preprocessor: Preprocessor) -> None:
        super().__init__(preprocessor.device)
        self._preprocessor, self.lead_tiles = preprocessor, preprocessor.lead_tiles
        for frame in warm_up_frames():
            preprocessor.begin(frame).preprocess()

    def start(self, job: Job) -> Job:
        assert job.samples is not None
        return job.changed(frame=self._preprocessor.begin(Frame(job.span, job.samples)))

    def finish(self, job: Job) -> Job:
        assert job.frame
        gpu_s = job.frame.preprocess()
        return job if gpu_s is None else job.changed(preprocess_s=gpu_s)
