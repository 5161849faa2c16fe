"""A pulse train's period and pulse width, in samples."""

import numpy as np

from emitscope.dsp.arrays import power, runs
from emitscope.dsp.periodicity import clearest_line

FOLD_BINS = 200


def train_timing(starts: np.ndarray, stops: np.ndarray) -> dict[str, float]:
    widths = stops - starts
    width = _steady_value(widths[1:-1] if len(widths) > 2 else widths.max(keepdims=True))
    if width is None:
        return {}
    gap = _steady_value(starts[1:] - stops[:-1])
    return {"pulse_width": width, "period": width + gap} if gap else {"pulse_width": width}


def folded_timing(samples: np.ndarray, noise_density: float, fill: float) -> dict[str, float]:
    powers = power(samples) - np.float32(noise_density * min(1.25 * fill, 1))
    if len(powers) < 64 or not (rate := clearest_line(powers, 3 / len(powers), 0.25, fundamental=0.2)):
        return {}
    count = int(min(FOLD_BINS, 2 / rate))
    bins = (np.arange(len(powers)) * rate % 1 * count).astype(int)
    visits = np.bincount(bins, minlength=count)
    if not visits.all():
        return {}
    fold = np.bincount(bins, powers) / visits
    if fold.max() <= 0:
        return {}
    top = np.quantile(fold[fold >= fold.max() / 2], 0.6)
    gaps = runs(np.tile(fold < (0.3 if 1 / rate < 60 else 0.45) * top, 2))
    if not len(gaps):
        return {}
    gap_start, gap_stop = gaps[np.diff(gaps).argmax()].tolist()
    gap = np.tile(fold, 2)[gap_start:gap_stop]
    pulse = np.tile(fold, 3)[gap_stop : gap_start + count]
    if len(gap) < count / 25 or abs(np.median(gap)) > 0.08 * top or np.mean(pulse > 0.6 * top) < 0.65:
        return {}
    return {"period": 1 / rate, "pulse_width": len(pulse) / count / rate}


def _steady_value(values: np.ndarray) -> float | None:
    middle = np.median(values)
    agreeing = values[np.abs(values - middle) <= 0.2 * middle]
    return float(agreeing.mean()) if len(agreeing) >= 0.8 * len(values) else None
