"""What a scan adds to the analysis's detections: dBm, the service, the allocation and corrected labels."""

import logging
from collections.abc import Sequence
from pathlib import Path

from emitscope.records import Detection
from emitscope.samples import InputError
from emitscope.services.lookup import Lookup
from emitscope.sources.recording import Recording

log = logging.getLogger(__name__)


class Describer:
    """Of a live pipeline's ``config``, it takes the calibration of ``stream``, the services and the band plans."""

    def __init__(
        self,
        config: Path | None,
        stream: str | None,
        service_files: Sequence[Path],
        band_plans: Sequence[Path],
        corrections: str | None,
    ) -> None:
        self._calibration, self._learned = None, None
        if config:
            from emitscope.monitor.config import read_config

            settings = read_config(config)
            service_files = [*service_files, *settings.services.files]
            band_plans = [*band_plans, *settings.services.band_plans]
            self._calibration = settings.calibration_of(stream or "")
            names = ", ".join(each.stream for each in settings.calibration if each.stream)
            if stream and not self._calibration:
                raise InputError(f"{config} has no calibration for {stream}{f'; it has one for {names}' * bool(names)}")
            if names and not self._calibration:
                log.warning("%s calibrates %s; for dBm, say with --stream which made the recording", config, names)
        elif stream:
            raise InputError("--stream chooses a calibration, so it needs --config")
        if corrections:
            from emitscope.monitor.history.corrected import learned_labels

            self._learned = learned_labels(corrections)
        self._lookup = Lookup(service_files, band_plans)

    def calibrated(self, detections: list[Detection]) -> list[Detection]:
        return self._calibration.applied(detections) if self._calibration else detections

    def described(self, whole: Detection, recording: Recording) -> Detection:
        """With the file's own sample indices."""
        (detection,) = self.calibrated([recording.in_file(whole)])
        detection = self._lookup.described(detection, recording.tuning_at(detection.start_sample))
        return self._learned.renamed(detection) if self._learned else detection
