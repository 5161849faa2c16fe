"""Emitters, noise and a receiver, rendered a stretch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from emitscope_tools.simulator.backdrop import Backdrop
from emitscope_tools.simulator.emitter import Emitter, Truth
from emitscope_tools.simulator.receiver import Receiver

NOISE_BLOCK = 8192


@dataclass(frozen=True)
class Scene:
    emitters: Sequence[Emitter]
    length: int
    seed: int
    """Of the noise."""
    real: bool = False
    receiver: Receiver = field(default_factory=Receiver)
    backdrop: Backdrop | None = None
    """A busy band behind the emitters."""

    def render(self, first: int = 0, count: int | None = None, *, lap: int = 0) -> np.ndarray:
        """float32 or complex64 samples, the same however the scene is cut up. Each ``lap`` has fresh noise."""
        count = self.length - first if count is None else count
        margin = self.receiver.margin
        first, padded = first - margin, count + 2 * margin
        samples = self._noise(first, padded, lap)
        if self.backdrop:
            self.backdrop.add_to(samples, first)
        for emitter in self.emitters:
            active, signal = emitter.render(first, padded)
            samples[active] += np.float32(2**0.5) * signal.real if self.real else signal
        return self.receiver.receive(samples, first)[margin : margin + count]

    def truths(self, stop: float = np.inf) -> list[Truth]:
        stop = min(stop, self.length)
        behind = self.backdrop.truths(stop) if self.backdrop else []
        return [truth for emitter in self.emitters for truth in emitter.truths(0, stop)] + behind

    def _noise(self, first: int, count: int, lap: int) -> np.ndarray:
        blocks = range(first // NOISE_BLOCK, -(-(first + count) // NOISE_BLOCK))
        noise = np.empty((len(blocks), NOISE_BLOCK), np.float32 if self.real else np.complex64)
        for row, block in zip(noise, blocks, strict=True):
            generator = np.random.Generator(np.random.SFC64([self.seed, lap, block + 1]))
            generator.standard_normal(out=row.view(np.float32), dtype=np.float32)
        noise *= np.float32(self.receiver.noise_level * (1 if self.real else 0.5**0.5))
        return noise.ravel()[first % NOISE_BLOCK :][:count]
