"""Prints the greatest errors in level and bandwidth, over a few seeds, at the least SNRs of their targets.

PYTHONPATH=tests python -m scripts.levels
"""

from support.levels import HARD_KEYED, SEEDS, SHAPED, errors

if __name__ == "__main__":
    print("| Signal | Power, 10 dB | Peak, 10 dB | Peak, 20 dB | Bandwidth, 20 dB |")
    for name, planted in (SHAPED | HARD_KEYED).items():
        faint, strong = (
            [max(column, key=abs) for column in zip(*(errors(planted(), snr_db, seed) for seed in SEEDS), strict=True)]
            for snr_db in (10, 20)
        )
        print(f"| {name} | {faint[0]:+.2f} | {faint[1]:+.2f} | {strong[1]:+.2f} | {strong[2]:+.1%} |", flush=True)
