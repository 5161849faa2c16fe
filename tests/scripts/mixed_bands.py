"""How many strong transmissions are missed in random mixtures, with levels 40 dB apart and hard-keyed radars.

usage: python -m scripts.mixed_bands FIRST_SEED STOP_SEED
"""

import sys
from collections import Counter

from support.mixtures import score

if __name__ == "__main__":
    counts = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        found = score(seed)
        counts.update(found._asdict() | {"missed": len(found.missed)})
        for transmission in found.missed:
            print(f"seed {seed}: {transmission}")
    print(dict(counts))
