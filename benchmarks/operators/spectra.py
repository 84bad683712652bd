"""Fourier transforms of whole signals."""

import numpy as np
from _inputs import BATCH, RNG


def cases(library):
    def spectrum(length, nfft):
        signals = RNG.random((BATCH, length), np.float32)
        return (signals, ""), lambda x: library.fn.power_spectrum(x, nfft=nfft)

    return {"power_spectrum short": spectrum(512, 512), "power_spectrum long": spectrum(16000, 16384)}
