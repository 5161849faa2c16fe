"""What recordings take from a live pipeline's configuration: a calibration, services and band plans, but no rules."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from emitscope.monitor.calibration import Calibration
from emitscope.monitor.config import Config, ServiceSettings, read_config
from emitscope.samples import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    calibration: Calibration | None
    services: ServiceSettings

    def toml(self) -> str:
        """As the configuration of a pipeline whose every stream is a recording from here."""
        lines = ["[services]"]
        for key, paths in {"files": self.services.files, "band_plans": self.services.band_plans}.items():
            lines.append(f"{key} = {json.dumps([str(path.absolute()) for path in paths], ensure_ascii=False)}")
        if self.calibration:
            pairs = zip(self.calibration.frequencies_hz, self.calibration.full_scale_dbm, strict=True)
            lines += ["[[calibration]]", f"offset_db = {json.dumps([(f'{hz}Hz', db) for hz, db in pairs])}"]
        return "\n".join(lines)


def read_site(path: Path | None, stream: str | None, service_files: Sequence[Path], band_plans: Sequence[Path]) -> Site:
    """With the calibration of ``stream``. The files that are given come before the configuration's."""
    if stream and not path:
        raise InputError("--stream chooses a calibration, so it needs --config")
    config = read_config(path) if path else Config()
    calibration = config.calibration_of(stream or "")
    names = ", ".join(each.stream for each in config.calibration if each.stream)
    if stream and not calibration:
        raise InputError(f"{path} has no calibration for {stream}{f'; it has one for {names}' * bool(names)}")
    if names and not calibration:
        log.warning("%s calibrates %s; for dBm, say with --stream which made the recording", path, names)
    own = config.services
    if service_files or band_plans:
        own = ServiceSettings((*service_files, *own.files), (*band_plans, *own.band_plans))
    return Site(calibration, own)
