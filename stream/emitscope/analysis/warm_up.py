"""Frames that reach every compiled kernel, so that a live stream never waits for one."""

import numpy as np


def warm_up_frames() -> list[np.ndarray]:
    """A carrier and a sweep in noise, whole and as a short, real frame."""
    noise = np.random.default_rng(0).standard_normal(2**17, np.float32).view(np.complex64)
    time = np.arange(len(noise))
    whole = (noise + np.exp(1j * time) + np.exp(-1j * np.cumsum(1 + time % 9000 / 9000))).astype(np.complex64)
    return [whole, whole.real[:20_000].copy()]
