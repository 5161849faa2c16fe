"""One recording: what is in it, a picture, and a closer look at the strongest signal.

    emitscope simulate lfm,fsk2 --snr 10 --freq 433.92M --sigmf two
    python examples/notebook.py two.sigmf-meta

Jupyter and VS Code open this file as a notebook, with a cell at each ``# %%``; there, set ``path`` yourself.
"""

# %%
import sys

import numpy as np

import emitscope

path = sys.argv[1] if len(sys.argv) > 1 else "two.sigmf-meta"
recording = emitscope.open(path)
print(recording)

# %% Every emission, as a table
detections = emitscope.analyze(recording)
table = emitscope.to_dataframe(detections, recording)
if table.empty:
    sys.exit("It holds no signal.")
print(table[["label", "service", "start_s", "duration_s", "carrier_hz", "power_dbfs", "in_band_snr_db"]].to_string())

# %% A spectrogram, with a box round each
figure = emitscope.plot(recording, detections)
figure.savefig("spectrogram.png")

# %% The strongest signal's own samples, and the range of its instantaneous frequency
strongest = detections[table.power_dbfs.argmax()]
samples, sample_rate = emitscope.extract(recording, strongest)
offsets_hz = np.angle(samples[1:] * samples[:-1].conj()) * sample_rate / (2 * np.pi)
low_hz, high_hz = np.percentile(offsets_hz, [5, 95])
print(f"{strongest.label}: {len(samples)} samples at {sample_rate:.0f} S/s, from {low_hz:.0f} to {high_hz:+.0f} Hz")
