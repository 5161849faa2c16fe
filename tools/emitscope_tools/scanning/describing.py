"""What a scan adds to the analysis's detections: dBm, the service, the allocation and corrected labels."""

from emitscope.records import Detection
from emitscope.sources.recording import Recording
from emitscope_tools.scanning.site import Site


class Describer:
    def __init__(self, site: Site, corrections: str | None) -> None:
        self._calibration, self._lookup, self._learned = site.calibration, site.services.lookup, None
        if corrections:
            from emitscope.monitor.history.corrected import learned_labels

            self._learned = learned_labels(corrections)

    def calibrated(self, detections: list[Detection]) -> list[Detection]:
        return self._calibration.applied(detections) if self._calibration else detections

    def described(self, whole: Detection, recording: Recording) -> Detection:
        """With the file's own sample indices."""
        (detection,) = self.calibrated([recording.in_file(whole)])
        detection = self._lookup.described(detection, recording.tuning_at(detection.start_sample))
        return self._learned.renamed(detection) if self._learned else detection
