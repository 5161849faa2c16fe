"""Names and measures proposals from their own samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emitscope.analysis.identify.evidence import is_antipodal, is_bare_carrier, is_faint_line, is_on_off_keyed
from emitscope.analysis.identify.examples import packed_embedding
from emitscope.analysis.kurtosis import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.measure.excerpts import LONGEST_EXCERPT, Excerpt, strongest_part, without_long_gaps
from emitscope.analysis.measure.timing import folded_timing
from emitscope.analysis.networks import Networks
from emitscope.analysis.reading import is_sparse
from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.baseband import Band, squared
from emitscope.dsp.image import ROWS
from emitscope.dsp.order_statistics import median
from emitscope.dsp.periodicity import phasor
from emitscope.waveforms import AGILE_LABELS, DIGITAL_LABELS, LABELS, TRAIN_LABELS

LONGEST_SWEEP = 2**18
"""In samples of its own band: the most that a sweep or a hopper is measured on."""
ENOUGH_SAMPLES = 2048
"""To name a signal by, and to find its symbol rate."""
GATHERED_LABELS = DIGITAL_LABELS - TRAIN_LABELS
"""With fewer, such a signal's samples are kept, to be measured together with those of other frames."""
FIRST_PASS_SAMPLES, FIRST_PASS_PROBABILITY = 2**13, 0.97
FIRST_PASS_LABELS = ("bpsk", "qpsk", "psk8", "qam", "ofdm", "fm", "am", "ssb")
"""That many samples name these, if the identifier is that confident. Any other may be a part of something slower."""
COMPRESSED_SAMPLES, HELD_TONE, SLOW_FRACTION = 2048, 0.7, 0.25
"""A signal that holds each tone this coherently, and changes it this slowly, is compressed to that many samples."""
IDENTIFIER_SNRS = (1.0, 4.0)
"""In band. The identifier's opinion starts to count at the first, and counts in full from the second."""
VIEW_WEIGHT, VIEW_PROBABILITY_FLOOR = 0.6, 0.01
"""Beside the identifier, of the other two networks' opinion: its weight, and the least that it leaves any label."""
PULSE_TRUST = 0.5
"""In the identifier, where the classifier has a short pulse's own samples."""
TONES_PROBABILITY_FLOOR, LINE_PROBABILITY_FLOOR = 0.003, 0.003
"""What is left to each label that many tones, or a bare line, rule out."""
MFSK_TONE_WIDTHS = 2.0
"""Of one tone's band: the widest spacing that may be MFSK's."""
DECIDED_PROBABILITY = 0.98
"""The identifier's, which the other two cannot outweigh."""
CODED_LABELS = ("lfm", "bpsk")
"""What the identifier takes a polyphase code for."""
LEAST_LOG_PROBABILITY = -9.0
REASSIGNED_FRACTION = 0.95
"""Of a label's probability, which goes to the one that a physical test shows."""
KURTOSIS_TIME_BANDWIDTH = 200
"""Fewer independent samples give too rough a kurtosis."""
FIRST_PASS_SAVING = 1.5
"""A first pass is tried only on a sequence this many times as long, or it would save too little."""
MOST_FSK_TONES = 4
"""More tones than `fsk4` has are a hopper's, a sweep's or MFSK's."""
SHORTEST_FOLDED_SAMPLES = 8 * ROWS
"""A shorter train has too few periods to be timed by folding."""
_NEWER = {"ssb": "unknown", "noise": "ofdm", "psk8": "qpsk", "qam": "qpsk", "mfsk": "hop"}
"""The labels that only the identifier knows, and what the other networks call each."""


@dataclass(frozen=True, eq=False)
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
    excerpt: Excerpt | None = None
    """Its samples, in place of ``parameters``, where they are too few."""


class Namer:
    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self.labels = (*LABELS, *(label for label in networks.labels if label not in LABELS))
        self._from_view = np.equal.outer(networks.labels, self.labels).astype(float)
        self._from_identifier = np.equal.outer(networks.identifier.labels, self.labels).astype(float)
        self._first_pass_labels = np.isin(self.labels, FIRST_PASS_LABELS)
        self._line = np.log(np.where(np.equal(self.labels, "cw"), 1, LINE_PROBABILITY_FLOOR))
        self._taught = bool(networks.taught.any())
        self._nearest_labels = np.array(
            [networks.labels.index(label if label in networks.labels else _NEWER[label]) for label in self.labels]
        )

    def look(self, proposals: list[Proposal]) -> list[Look]:
        """Each network runs once for them all."""
        sequences = [without_long_gaps(each) for each in proposals]
        excerpts = [strongest_part(each) for each in sequences]
        chosen = self._networks.paper_chosen  # the user asked for that classifier's answer
        trust = [
            0.0 if each.finder is Finder.FIT or (chosen and each.view) else _identifier_trust(each)
            for each in proposals
        ]
        # Only the classifier knows a taught label, so then it sees whatever the detector did.
        insisted = [bool(each.view) and (chosen or self._taught) for each in proposals]
        unsettled = [
            index
            for index, each in enumerate(proposals)
            if each.finder is not Finder.FIT and (insisted[index] or not is_bare_carrier(each, excerpts[index]))
        ]
        identified = [index for index in unsettled if trust[index] and not is_faint_line(proposals[index])]
        shown = identified + [index for index, each in enumerate(proposals) if _is_unembedded_fit(each)]
        found, embeddings = self._identified([proposals[at] for at in shown], [sequences[at] for at in shown])
        by_identifier, by_view = dict(zip(identified, found[: len(identified)], strict=True)), {}
        embedded = dict(zip(shown, map(packed_embedding, embeddings), strict=True))
        views = {
            index: view
            for index in unsettled
            if (view := proposals[index].view)
            and (insisted[index] or not self._is_decided(proposals[index], trust[index], by_identifier.get(index)))
        }
        if views:
            by_view = dict(zip(views, np.exp(self._networks.view_opinion(list(views.values()))), strict=True))
        pulses = {index: each.cut_out for index, each in enumerate(proposals) if each.cut_out is not None}
        if pulses:
            by_view |= dict(zip(pulses, np.exp(self._networks.pulse_opinion(list(pulses.values()))), strict=True))
            for index in pulses:
                trust[index] *= 0 if chosen else PULSE_TRUST
        looks = []
        for index, (proposal, samples) in enumerate(zip(proposals, excerpts, strict=True)):
            if proposal.finder is Finder.FIT and proposal.view:
                by_view[index] = proposal.view.probabilities
            if index in by_identifier:
                self._weigh_evidence(by_identifier[index], proposal, samples, by_view.get(index))
            opinion = self._opinion(proposal, trust[index], by_identifier.get(index), by_view.get(index))
            label, excerpt = self.labels[int(opinion.argmax())], Excerpt.of(proposal, samples)
            brief = label in GATHERED_LABELS and len(samples) < ENOUGH_SAMPLES and not proposal.parameters
            looks.append(
                Look(
                    opinion,
                    label,
                    proposal.parameters or ({} if brief else _measured(label, proposal, excerpt)),
                    len(samples),
                    _hidden_duty(label, proposal),
                    embedded.get(index),
                    Excerpt.of(proposal, samples.copy()) if brief else None,
                )
            )
        return looks

    def _identified(self, proposals: list[Proposal], sequences: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities and embeddings. A long sequence is first tried by a part of it."""
        fills = [each.own.fill for each in proposals]
        faster = [
            _time_compressed(each, fill) if len(each) >= LONGEST_EXCERPT else None
            for each, fill in zip(sequences, fills, strict=True)
        ]
        shortened = [
            fast is None and len(each) > FIRST_PASS_SAVING * FIRST_PASS_SAMPLES and not proposal.is_agile
            for proposal, each, fast in zip(proposals, sequences, faster, strict=True)
        ]
        shown = [
            strongest_part(each, FIRST_PASS_SAMPLES if short else LONGEST_EXCERPT) if fast is None else fast
            for each, fast, short in zip(sequences, faster, shortened, strict=True)
        ]
        found, embeddings = self._networks.identifier.identify(shown, fills)
        found = np.exp(found) @ self._from_identifier
        again = np.flatnonzero(
            np.array(shortened, bool) & (found[:, self._first_pass_labels].max(axis=1) < FIRST_PASS_PROBABILITY)
        )
        if len(again):
            longer = [strongest_part(sequences[index]) for index in again]
            logs, embeddings[again] = self._networks.identifier.identify(longer, [fills[index] for index in again])
            found[again] = np.exp(logs) @ self._from_identifier
        # Time compression makes a hopper's dwells as short as MFSK's symbols.
        for probabilities, fast in zip(found, faster, strict=True):
            if fast is not None:
                _move(probabilities, ("mfsk",), "hop", 1.0)
        return found, embeddings

    def _is_decided(self, proposal: Proposal, trust: float, by_identifier: np.ndarray | None) -> bool:
        """Whether the classifier's view could not change its label."""
        if proposal.cut_out is not None:
            return True
        if by_identifier is None or trust < 1 or _sees_more(proposal):
            return False
        return by_identifier.max() > DECIDED_PROBABILITY and self.labels[by_identifier.argmax()] not in CODED_LABELS

    def _weigh_evidence(
        self, probabilities: np.ndarray, proposal: Proposal, excerpt: np.ndarray, by_view: np.ndarray | None
    ) -> None:
        """Moves the identifier's, in place, by what it cannot see or was not taught."""
        likeliest = self.labels[int(probabilities.argmax())]
        if by_view is not None:  # the classifier sees a polyphase code's single chips
            _move(probabilities, CODED_LABELS, "unknown", float(by_view[self._networks.labels.index("unknown")]))
        if likeliest == "unknown" and is_antipodal(excerpt):
            _move(probabilities, ("unknown",), "bpsk", REASSIGNED_FRACTION)
        elif likeliest == "ssb" and proposal.finder is Finder.BURST and is_sparse(proposal):  # clicks, not syllables
            _move(probabilities, ("ssb",), "pulse", REASSIGNED_FRACTION)
        elif likeliest in ("fsk2", "fsk4", "fm") and is_on_off_keyed(proposal):
            _move(probabilities, (likeliest,), "pulse", REASSIGNED_FRACTION)

    def _opinion(
        self, proposal: Proposal, trust: float, by_identifier: np.ndarray | None, by_view: np.ndarray | None
    ) -> np.ndarray:
        opinion = np.zeros(len(self.labels))
        if by_view is None and by_identifier is None:
            opinion += self._line
        elif by_view is not None and (by_identifier is None or self._networks.taught[by_view.argmax()]):
            opinion += np.log(by_view @ self._from_view + 1e-6)
        else:
            assert by_identifier is not None
            opinion += trust * np.log(by_identifier + 1e-6)
            if by_view is not None:
                slow = _sees_more(proposal)
                weight = 1 - (1 - VIEW_WEIGHT) * trust * (not slow)
                opinion += weight * np.log(
                    by_view[self._nearest_labels] + (VIEW_PROBABILITY_FLOOR * trust if not slow else 1e-4) + 1e-6
                )
        if len(proposal.tones) > MOST_FSK_TONES:
            possible = AGILE_LABELS if _are_far_apart(proposal.tones) else AGILE_LABELS | {"mfsk"}
            opinion += np.log([1 if label in possible else TONES_PROBABILITY_FLOOR for label in self.labels])
        return np.maximum(opinion - np.logaddexp.reduce(opinion), LEAST_LOG_PROBABILITY)


def _move(probabilities: np.ndarray, givers: tuple[str, ...], taker: str, fraction: float) -> None:
    for giver in map(LABELS.index, givers):
        probabilities[LABELS.index(taker)] += fraction * probabilities[giver]
        probabilities[giver] *= 1 - fraction


def _identifier_trust(proposal: Proposal) -> float:
    if not proposal.view:
        return 1.0
    if _is_mixed_sweep(proposal):
        return 0.0
    return float(np.interp(proposal.in_band_snr, IDENTIFIER_SNRS, (0, 1))) * (0.3 if _sees_more(proposal) else 1)


def _is_mixed_sweep(proposal: Proposal) -> bool:
    """Whether a sweep's or a hopper's samples hold another signal too, which spoils its constant envelope."""
    return proposal.finder is Finder.DETECTOR and proposal.is_agile and kurtosis(proposal) > CONSTANT_KURTOSIS


def _are_far_apart(tones: list[Band]) -> bool:
    """MFSK's tones are one symbol rate apart, so their bands touch."""
    edges = np.array(tones)
    return median(np.diff(edges.mean(axis=1))) > MFSK_TONE_WIDTHS * median(np.diff(edges))


def _is_unembedded_fit(proposal: Proposal) -> bool:
    """A fit names its signal, but only the identifier embeds one."""
    return proposal.finder is Finder.FIT and not proposal.embedded and proposal.in_band_snr > IDENTIFIER_SNRS[0]


def _hidden_duty(label: str, proposal: Proposal) -> float:
    """A carrier that is on for a fraction of the time has the inverse of that as its kurtosis."""
    measurable = proposal.in_band_snr >= 1 and proposal.width * proposal.on_time >= KURTOSIS_TIME_BANDWIDTH
    if label != "pulse" or proposal.finder is Finder.FIT or not measurable:
        return 1.0
    unread = kurtosis(proposal)
    return max(1 / unread, 0.1) if unread > CONSTANT_KURTOSIS else 1.0


def _sees_more(proposal: Proposal) -> bool:
    """Whether the detector has seen a sweep or a hopper for longer than an excerpt lasts, or among others."""
    return proposal.is_agile and (
        proposal.finder is Finder.DETECTOR or proposal.on_time > LONGEST_EXCERPT * proposal.own.step
    )


def _time_compressed(samples: np.ndarray, fill: float) -> np.ndarray | None:
    """The same frequencies in far less time, if it stays on one tone for long: a slow sweep, or a slow hopper."""
    block, lag = -(-len(samples) // COMPRESSED_SAMPLES), round(2 / fill)
    blocks = samples[: len(samples) // block * block].reshape(-1, block)
    if block < 2 * lag:
        return None
    powers = squared(blocks).mean(axis=1)
    held = np.abs(np.vecdot(blocks[::8, :-lag], blocks[::8, lag:])).sum() / ((block - lag) * powers[::8].sum())
    steps = np.angle(np.vecdot(blocks[:, :-1], blocks[:, 1:]))
    on = steps[powers > powers.mean() / 2]
    if held < HELD_TONE or np.quantile(np.abs(np.diff(on)), 0.75) > SLOW_FRACTION * on.std():
        return None
    return np.sqrt(powers) * phasor(np.cumsum(steps, dtype=float) / (2 * np.pi))


def _measured(label: str, proposal: Proposal, excerpt: Excerpt) -> dict[str, Any]:
    whole = proposal.own.between(proposal.start, proposal.stop)
    unbroken = label in AGILE_LABELS and len(proposal.on_times) == 1
    found = (Excerpt.of(proposal, whole[:LONGEST_SWEEP]) if unbroken else excerpt).measured(label)
    if "sweep" in found and _is_mixed_sweep(proposal):  # the mean frequency leans toward the other signal
        del found["sweep"]
    if label in TRAIN_LABELS and proposal.bursts is None and proposal.duration > SHORTEST_FOLDED_SAMPLES:
        found |= excerpt.placed(folded_timing(whole, excerpt.noise_density, excerpt.fill))
    return found
