"""Prints how closely any method could give the peak of a band of noise, whose law and powers it is told.

PYTHONPATH=tests python -m scripts.peak_limits

Given the noisy samples, the clean ones are their Wiener estimate plus independent noise. Peaks drawn so are all alike
likely, and no one figure is within the target of more of them than the best centre is.
"""

import numpy as np

from support.planted import band_of_noise, decibels

LENGTH, WIDTH, TARGET_DB = 2**16, 0.4, 0.5
"""As many independent samples as the band of noise in `support.levels`."""
TRIALS, DRAWS = 20, 60

if __name__ == "__main__":
    for snr_db in 10, 15, 20:
        noise_db, share, sigmas, hits = -snr_db, 1 / (1 + 10 ** (-snr_db / 10)), [], []
        for trial in range(TRIALS):
            clean, noise, *errors = (band_of_noise(0, WIDTH, 0, LENGTH, trial * 1000 + n) for n in range(DRAWS + 2))
            estimate = share * (clean + noise * 10 ** (noise_db / 20))
            peaks_db = np.array([decibels(abs(estimate + error * (1 - share) ** 0.5).max() ** 2) for error in errors])
            sigmas.append(peaks_db.std())
            hits.append((abs(peaks_db - peaks_db[:, None]) < TARGET_DB).mean(axis=1).max())
        print(f"{snr_db} dB: σ {np.mean(sigmas):.2f} dB, within {TARGET_DB} dB in at most {np.mean(hits):.0%}")
