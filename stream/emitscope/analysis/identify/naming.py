"""Names and measures proposals from their own samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from emitscope.analysis.identify.evidence import is_antipodal, is_on_off_keyed
from emitscope.analysis.identify.examples import packed_embedding
from emitscope.analysis.measure.modulation import modulation_parameters
from emitscope.analysis.measure.timing import folded_timing
from emitscope.analysis.networks import Networks
from emitscope.analysis.reading import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.baseband import squared
from emitscope.dsp.image import ROWS
from emitscope.dsp.periodicity import phasor
from emitscope.waveforms import LABELS, ROAMING_LABELS, TRAIN_LABELS

LONGEST_EXCERPT = 2**15
HURRIED_SAMPLES, HELD_TONE, SLOW_SHARE = 2048, 0.7, 0.25
SHORTEST_GAP = 8
"""In samples of an excerpt."""
IDENTIFIER_SNRS = (1.0, 4.0)
"""In band. The identifier's opinion starts to count at the first, and counts in full from the second."""
VIEW_WEIGHT, VIEW_DOUBT = 0.6, 0.01
"""Beside the identifier, of the other two networks' opinion: its weight, and the least that it leaves any label."""
PULSE_TRUST = 0.5
"""In the identifier, where the classifier has a short pulse's own samples."""
TONES_DOUBT, LINE_DOUBT = 0.003, 0.003
LINE_CYCLES, LINE_SNR = 300, 30.0
LEAST_LOG_PROBABILITY = -9.0
SURE_SHARE = 0.95
"""Of a label's probability, which goes to the one that a physical test shows."""
_NEWER = {"ssb": "unknown", "noise": "ofdm", "psk8": "qpsk", "qam": "qpsk", "mfsk": "hop"}
"""The labels that only the identifier knows, and what the other networks call each."""
_STEP_POWERS = {"period": 1, "pulse_width": 1, "sweep": -1, "symbol_rate": -1, "depth": 0}


@dataclass(frozen=True)
class Look:
    """What one frame's samples of a signal say."""

    log_probabilities: np.ndarray
    """Of `Namer.labels`."""
    label: str
    parameters: dict[str, Any]
    """For that label, in the units of a `Proposal`."""
    samples: int
    duty: float = 1.0
    """Of keying too fast or too faint for its bursts to be read."""
    embedding: bytes | None = None
    """The identifier's, if it saw the signal."""


class Namer:
    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self.labels = (*LABELS, *(label for label in networks.labels if label not in LABELS))
        self._from_view = np.equal.outer(networks.labels, self.labels).astype(float)
        self._from_identifier = np.equal.outer(networks.identifier.labels, self.labels).astype(float)
        self._kin = np.array(
            [networks.labels.index(label if label in networks.labels else _NEWER[label]) for label in self.labels]
        )

    def look(self, proposals: list[Proposal]) -> list[Look]:
        """Each network runs once for them all."""
        excerpts = [_excerpt(each) for each in proposals]
        chosen = self._networks.paper_chosen  # the user asked for that classifier's answer
        trust = [
            0.0 if each.finder is Finder.FIT or (chosen and each.view) else _identifier_trust(each)
            for each in proposals
        ]
        identified = [index for index, weight in enumerate(trust) if weight and not _is_bare_line(proposals[index])]
        views = {index: each.view for index, each in enumerate(proposals) if each.view}
        viewed = [index for index in views if proposals[index].finder is not Finder.FIT]
        shown = identified + [index for index in views.keys() - identified if _lacks_embedding(proposals[index])]
        found, embeddings = self._identified([proposals[at] for at in shown], [excerpts[at] for at in shown])
        by_identifier, by_view = dict(zip(identified, found[: len(identified)], strict=True)), {}
        embedded = dict(zip(shown, map(packed_embedding, embeddings), strict=True))
        if viewed:
            found = self._networks.view_opinion([views[index] for index in viewed])
            by_view = dict(zip(viewed, np.exp(found), strict=True))
        pulses = {index: each.cut_out for index, each in enumerate(proposals) if each.cut_out is not None}
        if pulses:
            found = self._networks.pulse_opinion(list(pulses.values()))
            by_view |= dict(zip(pulses, np.exp(found), strict=True))
            trust = [
                each * (0 if chosen else PULSE_TRUST) if index in pulses else each for index, each in enumerate(trust)
            ]
        looks = []
        for index, (proposal, excerpt) in enumerate(zip(proposals, excerpts, strict=True)):
            if proposal.finder is Finder.FIT:
                by_view[index] = views[index].probabilities
            if index in by_identifier:
                self._weigh_evidence(by_identifier[index], proposal, excerpt, by_view.get(index))
            opinion = self._opinion(proposal, trust[index], by_identifier.get(index), by_view.get(index))
            label = self.labels[int(opinion.argmax())]
            looks.append(
                Look(
                    opinion,
                    label,
                    proposal.parameters or _measured(label, proposal, excerpt),
                    len(excerpt),
                    _hidden_duty(label, proposal),
                    embedded.get(index),
                )
            )
        return looks

    def _identified(self, proposals: list[Proposal], excerpts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        faster = [
            _hurried(_squeezed(each), each.own.fill) if len(excerpt) == LONGEST_EXCERPT else None
            for each, excerpt in zip(proposals, excerpts, strict=True)
        ]
        shown = [excerpt if fast is None else fast for excerpt, fast in zip(excerpts, faster, strict=True)]
        found, embeddings = self._networks.identifier.identify(shown, [each.own.fill for each in proposals])
        found = np.exp(found) @ self._from_identifier
        # Hurrying makes a hopper's dwells as short as MFSK's symbols.
        hurried, hop, mfsk = [fast is not None for fast in faster], LABELS.index("hop"), LABELS.index("mfsk")
        found[hurried, hop] += found[hurried, mfsk]
        found[hurried, mfsk] = 0
        return found, embeddings

    def _weigh_evidence(
        self, probabilities: np.ndarray, proposal: Proposal, excerpt: np.ndarray, by_view: np.ndarray | None
    ) -> None:
        """Moves the identifier's, in place, by what it cannot see or was not taught."""
        likeliest = self.labels[int(probabilities.argmax())]
        if by_view is not None:  # the classifier sees a polyphase code's single chips
            _move(probabilities, ("lfm", "bpsk"), "unknown", float(by_view[self._networks.labels.index("unknown")]))
        if likeliest == "unknown" and is_antipodal(excerpt):
            _move(probabilities, ("unknown",), "bpsk", SURE_SHARE)
        elif likeliest in ("fsk2", "fsk4", "fm") and is_on_off_keyed(proposal):
            _move(probabilities, (likeliest,), "pulse", SURE_SHARE)

    def _opinion(
        self, proposal: Proposal, trust: float, by_identifier: np.ndarray | None, by_view: np.ndarray | None
    ) -> np.ndarray:
        opinion = np.zeros(len(self.labels))
        if by_view is None and by_identifier is None:
            opinion += np.log(np.where(np.equal(self.labels, "cw"), 1, LINE_DOUBT))
        elif by_view is not None and (by_identifier is None or self._networks.taught[by_view.argmax()]):
            opinion += np.log(by_view @ self._from_view + 1e-6)
        else:
            assert by_identifier is not None
            opinion += trust * np.log(by_identifier + 1e-6)
            if by_view is not None:
                slow = _sees_more(proposal)
                weight = 1 - (1 - VIEW_WEIGHT) * trust * (not slow)
                opinion += weight * np.log(by_view[self._kin] + (VIEW_DOUBT * trust if not slow else 1e-4) + 1e-6)
        if len(proposal.tones) > 4:
            opinion += np.log(
                [1 if label in ROAMING_LABELS or label == "mfsk" else TONES_DOUBT for label in self.labels]
            )
        return np.maximum(log_softmax(opinion), LEAST_LOG_PROBABILITY)


def _move(probabilities: np.ndarray, givers: tuple[str, ...], taker: str, share: float) -> None:
    for giver in map(LABELS.index, givers):
        probabilities[LABELS.index(taker)] += share * probabilities[giver]
        probabilities[giver] *= 1 - share


def _identifier_trust(proposal: Proposal) -> float:
    if not proposal.view:
        return 1.0
    if proposal.finder is Finder.DETECTOR and proposal.roams and kurtosis(proposal) > CONSTANT_KURTOSIS:
        return 0.0  # its samples are mixed with another signal's
    return float(np.interp(proposal.in_band_snr, IDENTIFIER_SNRS, (0, 1))) * (0.3 if _sees_more(proposal) else 1)


def _lacks_embedding(proposal: Proposal) -> bool:
    """The detector, or a fit, can name a signal alone; but only the identifier embeds one."""
    modulated = proposal.view is not None and proposal.view.label != "cw"
    return modulated and not proposal.embedded and proposal.in_band_snr > IDENTIFIER_SNRS[0]


def _is_bare_line(proposal: Proposal) -> bool:
    """A steady line too faint to show any sidebands."""
    narrow = proposal.finder is Finder.CHANNEL and proposal.width * proposal.duration < LINE_CYCLES
    return narrow and len(proposal.on_times) == 1 and proposal.in_band_snr < LINE_SNR


def _hidden_duty(label: str, proposal: Proposal) -> float:
    """A carrier that is on for a share of the time has the inverse of that as its kurtosis."""
    if (
        label != "pulse"
        or proposal.finder is Finder.FIT
        or proposal.in_band_snr < 1
        or proposal.width * proposal.on_time < 200
    ):
        return 1.0
    unread = kurtosis(proposal)
    return max(1 / unread, 0.1) if unread > CONSTANT_KURTOSIS else 1.0


def _sees_more(proposal: Proposal) -> bool:
    """Whether the detector has seen a sweep or a hopper for longer than an excerpt lasts, or among others."""
    return proposal.roams and (
        proposal.finder is Finder.DETECTOR or proposal.on_time > LONGEST_EXCERPT * proposal.own.step
    )


def _squeezed(proposal: Proposal) -> np.ndarray:
    """Its samples with the long gaps shortened."""
    subband, bursts = proposal.own, np.array([proposal.undisturbed]) if proposal.undisturbed else proposal.on_times
    edges = (bursts - subband.start) / subband.step
    margin = np.maximum(np.minimum(np.diff(edges)[:, 0], np.median(np.diff(edges))), SHORTEST_GAP) / 2
    middles = (edges[1:, 0] + edges[:-1, 1]) / 2
    firsts = np.maximum(edges[:, 0] - margin, np.append(edges[0, 0] - 1, middles))
    stops = np.minimum(edges[:, 1] + margin, np.append(middles, edges[-1, 1] + 2))
    firsts, stops = np.clip(np.rint([firsts, stops]).astype(int), 0, len(subband.samples))
    if len(bursts) == 1:
        samples = subband.samples[min(firsts[0], len(subband.samples) - 1) : max(stops[0], firsts[0] + 1)]
    else:
        counts = np.maximum(stops - firsts, 0)
        samples = subband.samples[np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
    return np.pad(samples, 8) if len(samples) < 16 else samples


def _excerpt(proposal: Proposal) -> np.ndarray:
    """Of more than `LONGEST_EXCERPT` samples, the strongest stretch."""
    samples = _squeezed(proposal)
    if len(samples) <= LONGEST_EXCERPT:
        return samples
    energies = np.cumsum(squared(samples[::64]), dtype=float)
    first = 64 * int((energies[LONGEST_EXCERPT // 64 :] - energies[: -LONGEST_EXCERPT // 64]).argmax())
    return samples[first : first + LONGEST_EXCERPT]


def _hurried(samples: np.ndarray, fill: float) -> np.ndarray | None:
    """The same frequencies in far less time, if it stays on one tone for long: a slow sweep, or a slow hopper."""
    block, lag = -(-len(samples) // HURRIED_SAMPLES), round(2 / fill)
    blocks = samples[: len(samples) // block * block].reshape(-1, block)
    if block < 2 * lag:
        return None
    powers = squared(blocks).mean(axis=1)
    held = np.abs(np.vecdot(blocks[::8, :-lag], blocks[::8, lag:])).sum() / ((block - lag) * powers[::8].sum())
    steps = np.angle(np.vecdot(blocks[:, :-1], blocks[:, 1:]))
    on = steps[powers > powers.mean() / 2]
    if held < HELD_TONE or np.quantile(np.abs(np.diff(on)), 0.75) > SLOW_SHARE * on.std():
        return None
    return np.sqrt(powers) * phasor(np.cumsum(steps, dtype=float) / (2 * np.pi))


def _measured(label: str, proposal: Proposal, excerpt: np.ndarray) -> dict[str, Any]:
    subband = proposal.own
    step, density = subband.step, proposal.background / subband.step
    whole = subband.between(proposal.start, proposal.stop)
    unbroken = len(proposal.on_times) == 1
    found = modulation_parameters(
        label, whole[: 2**18] if unbroken and label in ROAMING_LABELS else excerpt, subband.fill, density
    )
    if label in TRAIN_LABELS and proposal.bursts is None and proposal.duration > 8 * ROWS:
        found |= folded_timing(whole, density, subband.fill)
    placed = {name: value * float(step) ** _STEP_POWERS[name] for name, value in found.items() if name in _STEP_POWERS}
    return placed | {
        name: (subband.centre + np.array(found[name]) / step).tolist() for name in found.keys() - placed.keys()
    }
