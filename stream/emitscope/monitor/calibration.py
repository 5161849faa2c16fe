"""From dBFS to dBm."""

from dataclasses import dataclass

import numpy as np

from emitscope.records import Detection


@dataclass(frozen=True)
class Calibration:
    """The dBm of 0 dBFS at each of some rising frequencies. It is interpolated between them, and held beyond."""

    frequencies_hz: tuple[float, ...]
    full_scale_dbm: tuple[float, ...]

    def offsets_db(self, frequencies_hz: np.ndarray) -> np.ndarray:
        return np.interp(frequencies_hz, self.frequencies_hz, self.full_scale_dbm)

    def applied(self, parts: list[Detection]) -> list[Detection]:
        """With ``power_dbm``, at the middle of each one's band."""
        offsets_db = self.offsets_db(np.array([(part.freq_low_hz + part.freq_high_hz) / 2 for part in parts]))
        return [
            part.changed(params=part.params | {"power_dbm": part.params["power_dbfs"] + offset_db})
            if "power_dbfs" in part.params
            else part
            for part, offset_db in zip(parts, offsets_db.tolist(), strict=True)
        ]
