"""Which neighbouring islands are one signal.

Independent signals beat with each other, and the beats add a known variance to the envelope of their sum. The parts
of one FM, FSK or swept signal add none, and an amplitude modulation's add twice as much or more. `beat_ratios` measures
that for every island of a cluster at once.
"""

from collections.abc import Iterator

import numpy as np
import scipy.fft

from emitscope.analysis.propose.combs import combs
from emitscope.analysis.propose.islands import BASE, CENTRE, FIRST, HIGH, LAST, LOW, POWER
from emitscope.dsp.baseband import Baseband, squared

LINE_BINS = 5.5
"""A steady tone's occupied band is about 3."""
NEAR_WIDTHS, NEAR_BINS, NEAR_HZ = 2.0, 24.0, 1500.0
"""Islands are tested together if their gap is within any of these; the last spans a voice's harmonics."""
STEADY_RATIO, IN_STEP_RATIO = 0.4, 1.6
"""Of `beat_ratios`, which are 1 for an independent signal."""
IN_STEP_SIGMAS = 3.0
FEW_LINES, WIDEST_FEW_LINES = 6, 0.3
"""Of the band. A few lines that lie further apart are a receiver's spurs, which also come evenly spaced."""
DOMINANT_SHARE, FAINT_SHARE = 0.6, 0.04
TESTED_SAMPLES = 2**16
MOST_TESTS = 600
"""In one frame. Islands left untested are reported apart."""


def groups(found: np.ndarray, baseband: Baseband, bins: int, bin_hz: float) -> list[np.ndarray]:
    """The indices of the islands in each signal."""
    lines = np.flatnonzero(found[:, HIGH] - found[:, LOW] < LINE_BINS)
    free, signals = np.ones(len(found), bool), []
    clusters = []
    for comb in combs(found[lines, CENTRE], found[lines, POWER]):
        members = lines[comb.members]
        if comb.is_row_of_carriers():
            signals += list(members[:, None])
        elif comb.is_symmetric() and (len(members) > 2 * FEW_LINES or _stand_alone(found, members, bins)):
            signals.append(members)
        elif len(members) > 2 * FEW_LINES:
            clusters.append(members)
        else:
            continue
        free[members] = False
    clusters += _near(found, np.flatnonzero(free), max(NEAR_BINS, min(NEAR_HZ / bin_hz, bins / 16)))
    for _ in range(MOST_TESTS):
        signals += [cluster for cluster in clusters if len(cluster) == 1]
        if not (clusters := [cluster for cluster in clusters if len(cluster) > 1]):
            break
        cluster = clusters.pop()
        joined = _with_the_strongest(found[cluster], baseband, bins)
        if np.count_nonzero(joined) > 1:
            signals.append(cluster[joined])
            clusters += _near(found, cluster[~joined], NEAR_BINS)
        else:
            clusters += _halves(found, cluster)
    return signals + [member for cluster in clusters for member in cluster[:, None]]


def _stand_alone(found: np.ndarray, members: np.ndarray, bins: int) -> bool:
    """Whether a few lines lie close together with little between them. In a crowd, some are evenly spaced by chance."""
    weakest, span = found[members, POWER].min(), np.arange(members[0], members[-1] + 1)
    between = np.count_nonzero(found[span, POWER] >= weakest / 2) - len(members)
    return bool(4 * between < len(members) and np.ptp(found[members, CENTRE]) < WIDEST_FEW_LINES * bins)


def _near(found: np.ndarray, members: np.ndarray, least_bins: float) -> Iterator[np.ndarray]:
    if not len(members):
        return
    low, high = found[members, LOW], found[members, HIGH]
    reach = np.maximum(NEAR_WIDTHS * (high - low), least_bins)
    upward = np.maximum.accumulate(high + reach)[:-1] > np.minimum.accumulate(low[::-1])[::-1][1:]
    downward = np.minimum.accumulate((low - reach)[::-1])[::-1][1:] < np.maximum.accumulate(high)[:-1]
    yield from np.split(members, np.flatnonzero(~(upward | downward)) + 1)


def _halves(found: np.ndarray, cluster: np.ndarray) -> list[np.ndarray]:
    """Parted at the widest gap, or near the middle where the gaps are alike."""
    gaps = np.diff(found[cluster, CENTRE]) / 4 + np.maximum(found[cluster[1:], LOW] - found[cluster[:-1], HIGH], 0)
    cut = int((gaps * (3 - np.abs(np.linspace(-1, 1, len(gaps))))).argmax()) + 1
    return [cluster[:cut], cluster[cut:]]


def _with_the_strongest(cluster: np.ndarray, baseband: Baseband, bins: int) -> np.ndarray:
    """Which islands are parts of the strongest one's signal."""
    ratios, errors = beat_ratios(cluster, baseband, bins)
    strongest = int(cluster[:, POWER].argmax())
    joined = (ratios < STEADY_RATIO) & (ratios + IN_STEP_SIGMAS * errors < 1)
    if not joined[strongest] or cluster[joined, POWER].sum() < DOMINANT_SHARE * cluster[:, POWER].sum():
        joined[:] = False
    in_step = (ratios > IN_STEP_RATIO) & (ratios - IN_STEP_SIGMAS * errors > 1)
    # Others may be in step with each other rather than with the strongest, unless it has most of the power.
    if in_step[strongest] or cluster[strongest, POWER] > DOMINANT_SHARE * cluster[:, POWER].sum():
        joined |= in_step
    joined[strongest] = True
    # Its faintest sidebands are too faint to test, but lie between the others.
    low, high = cluster[joined, LOW].min(), cluster[joined, HIGH].max()
    if cluster[strongest, POWER] > DOMINANT_SHARE * cluster[joined, POWER].sum():  # a carrier's sidebands are mirrored
        low, high = min(low, 2 * cluster[strongest, CENTRE] - high), max(high, 2 * cluster[strongest, CENTRE] - low)
    between = (cluster[:, HIGH] > low) & (cluster[:, LOW] < high)
    faint = cluster[:, POWER] < FAINT_SHARE * cluster[joined, POWER].sum()
    modulated = (cluster[:, HIGH] - cluster[:, LOW] > LINE_BINS) | (ratios < 1 - IN_STEP_SIGMAS * errors)
    modulated |= (cluster[:, POWER] < 4 * np.median(cluster[joined, POWER])) & (np.count_nonzero(joined) > FEW_LINES)
    joined |= faint & modulated & (between | (np.abs(ratios - 1) > np.maximum(0.3, IN_STEP_SIGMAS * errors)))
    return joined


def beat_ratios(cluster: np.ndarray, baseband: Baseband, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """What each island adds to the variance of the cluster's envelope, over what an independent signal would; and
    the error of that."""
    low, high = cluster[:, LOW].min(), cluster[:, HIGH].max()
    margin = (high - low) / 8
    limits = max(cluster[:, FIRST].min(), low - margin) - 1, min(cluster[:, LAST].max(), high + margin) + 1
    subband = baseband.subband((low / bins, high / bins), (limits[0] / bins, limits[1] / bins))
    samples = _strongest_stretch(subband.samples)
    count = len(samples)
    spectrum = scipy.fft.fft(samples, norm="forward")
    owners = _owners(cluster, (subband.centre + scipy.fft.fftfreq(count) / subband.step) * bins)
    spectrum[owners == len(cluster)] = 0
    samples = scipy.fft.ifft(spectrum, norm="forward")
    envelope = squared(samples)
    total = float(envelope.mean()) + 1e-30
    envelope = envelope / np.float32(total) - 1
    beats = (scipy.fft.fft(samples * envelope, norm="forward") * spectrum.conj()).real
    shares, covariances = (
        np.bincount(owners, part, len(cluster) + 1)[:-1] / total for part in (squared(spectrum), beats)
    )
    own_variances, errors = np.zeros(len(cluster)), np.zeros(len(cluster))
    for index in np.argsort(-shares)[:8].tolist():
        own = squared(scipy.fft.ifft(spectrum * (owners == index), norm="forward")) / np.float32(total)
        own_variances[index] = own.var()
        errors[index] = _chance_covariance(own, envelope + 1 - own)
    others = np.maximum(1 - shares, 1e-9) * np.maximum(shares, 1e-30)
    ratios = (covariances - own_variances) / others
    # The noise in an island's band is independent whatever the signal is.
    signal_shares = cluster[:, POWER] / (cluster[:, POWER] + cluster[:, BASE] * (cluster[:, HIGH] - cluster[:, LOW]))
    widths = (cluster[:, HIGH] - cluster[:, LOW]) / bins * subband.step * count
    errors = np.hypot(
        np.where(errors > 0, errors / others, np.median(errors[errors > 0] / others[errors > 0])),
        (np.maximum(signal_shares, 1e-3) ** -2 - 1) ** 0.5 / np.sqrt(widths),
    )
    return 1 + (ratios - 1) / np.maximum(signal_shares, 0.5), errors


def _strongest_stretch(samples: np.ndarray) -> np.ndarray:
    if len(samples) <= TESTED_SAMPLES:
        return samples[: scipy.fft.prev_fast_len(len(samples))]
    stretches = samples[: len(samples) // TESTED_SAMPLES * TESTED_SAMPLES].reshape(-1, TESTED_SAMPLES)
    return stretches[squared(stretches[:, ::16]).sum(axis=1).argmax()]


def _owners(cluster: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The island that each place is in, or one past the last. A nested island takes its own band from its plateau."""
    order = np.argsort(places)
    owners, rising = np.full(len(places), len(cluster)), places[order]
    edges = np.searchsorted(rising, cluster[:, [FIRST, LAST]]).tolist()
    for index in np.argsort(cluster[:, FIRST] - cluster[:, LAST]).tolist():
        owners[slice(*edges[index])] = index
    owners[order] = owners.copy()
    return owners


def _chance_covariance(one: np.ndarray, other: np.ndarray) -> float:
    """The deviation of two independent series' covariance, which is large if both are slow (Bartlett's formula)."""
    spectra = squared(scipy.fft.rfft(np.stack([one, other]), norm="forward")[:, 1:]).astype(float)
    return float(2 * spectra[0] @ spectra[1]) ** 0.5 + 1e-30
