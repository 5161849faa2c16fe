"""Scores services on the evaluation's transmitters, each alone at its true frequency and 15 to 30 dB in band.

usage: python tests/scripts/services.py [TRIALS]
"""

import sys
from collections import Counter
from functools import partial

import emitscope
from emitscope_tools.evaluation.generators.bands import transmitters as tx
from emitscope_tools.evaluation.generators.bands.catalogue import Band, backdrop
from emitscope_tools.simulator.draws import Draw

OFFSET = 0.2
"""Of the rate, from the receiver's centre."""
# The service, its transmitter, its frequency, the sample rate and the seconds recorded.
CASES = [
    ("FM broadcast", tx.fm_station, 98.1e6, 2e6, 0.2),
    ("AM broadcast", tx.am_station, 9.6e6, 96e3, 3),
    ("airband", tx.am_station, 121.5e6, 96e3, 3),
    ("NFM voice", tx.fm_call, 453.1e6, 192e3, 2),
    ("DMR or P25", tx.dmr, 453.1e6, 192e3, 2),
    ("NXDN or dPMR", tx.nxdn, 453.1e6, 192e3, 2),
    ("POCSAG", tx.pager, 153.35e6, 192e3, 2),
    ("SSB voice", tx.ssb_call, 14.2e6, 48e3, 8),
    ("Morse", tx.morse, 7.02e6, 24e3, 8),
    ("RTTY", tx.rtty, 7.04e6, 24e3, 8),
    ("FT8", tx.ft8, 7.0755e6, 24e3, 13),
    ("Wi-Fi", tx.wifi, 2437e6, 40e6, 0.02),
    ("Bluetooth", tx.bluetooth_advertiser, 2426e6, 8e6, 0.05),
    ("802.15.4", tx.zigbee, 2450e6, 8e6, 0.05),
    ("GSM", tx.gsm, 947e6, 2e6, 0.1),
    ("LTE or NR", partial(tx.cell, blocks=25, load=0.5), 1842e6, 15.36e6, 0.03),
    ("satellite carrier (DVB-S)", partial(tx.single_carrier, label="qpsk", width_hz=2e6), 1.2e9, 10e6, 0.03),
    ("radar", partial(tx.radar, label="lfm"), 2.8e9, 10e6, 0.1),
    (None, tx.carrier, 98.1e6, 1e6, 0.2),
    (None, partial(tx.noise_block, width_hz=1.2e6), 1842e6, 10e6, 0.03),
    (None, partial(tx.sweeper, label="lfm", width_hz=1e6, period_s=1e-4), 1575.42e6, 10e6, 0.03),
    (None, partial(tx.hopper, width_hz=1.2e6, dwell_s=2e-3), 2440e6, 10e6, 0.05),
]


def named(transmitter, frequency_hz, rate_hz, duration_s, seed):
    """The service of the detection with the most energy."""
    draw = Draw(*seed)
    band = Band(lambda plan: transmitter(plan, OFFSET * rate_hz, draw.uniform(15, 30)), rate_hz, 0, duration_s)
    samples = backdrop(band, draw).samples
    samples = samples + draw.rng.standard_normal(2 * len(samples)).view(complex) / 2**0.5
    found = emitscope.analyze(samples, rate_hz, frequency_hz - OFFSET * rate_hz)
    return max(found, key=lambda each: 10 ** (each.snr_db / 10) * each.duration_s).service if found else None


if __name__ == "__main__":
    totals = {True: Counter(), False: Counter()}
    for number, (service, *case) in enumerate(CASES):
        answers = Counter(named(*case, [number, trial]) for trial in range(int(sys.argv[1]) if sys.argv[1:] else 5))
        print(f"{service!s:26} {dict(answers)}")
        for answer, count in answers.items():
            totals[service is not None]["right" if answer == service else "wrong" if answer else "none"] += count
    print("standard signals:", dict(totals[True]), "others:", dict(totals[False]))
