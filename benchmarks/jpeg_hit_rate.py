"""Simulates how many samples find their entry in the seek index, epoch by epoch, under a global shuffle.

usage: python benchmarks/jpeg_hit_rate.py
"""

import numpy as np

SAMPLES, RANKS_PER_MACHINE, EPOCHS = 1_281_167, 8, (1, 2, 3, 5, 10, 20, 50, 90)


def hit_rates(ranks, ranks_per_index):
    rng, samples = np.random.default_rng(0), np.arange(SAMPLES)
    is_known = np.zeros((ranks // ranks_per_index, SAMPLES), bool)
    for epoch in range(1, max(EPOCHS) + 1):
        indexes = rng.permutation(SAMPLES) % ranks // ranks_per_index
        if epoch in EPOCHS:
            yield is_known[indexes, samples].mean()
        is_known[indexes, samples] = True


if __name__ == "__main__":
    print(f"{'epoch':26}" + "".join(f"{epoch:6}" for epoch in EPOCHS))
    for ranks in (8, 64):
        for name, size in (("shared", RANKS_PER_MACHINE), ("one per rank", 1)):
            print(
                f"{f'{ranks} ranks, {name}':26}" + "".join(f"{rate:6.0%}" for rate in hit_rates(ranks, size))
            )
