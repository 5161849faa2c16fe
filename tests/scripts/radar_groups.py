"""How many radars are reported by themselves, where two or three of like level and pulse width share a band.

usage: python -m scripts.radar_groups FIRST_SEED STOP_SEED
"""

import sys

import numpy as np

from support.radar_groups import score

if __name__ == "__main__":
    radars, reported, extra = np.sum([score(seed) for seed in range(*map(int, sys.argv[1:]))], axis=0)
    print(f"{reported} of {radars} radars, with {extra} extra detections")
