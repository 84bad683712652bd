"""For samples that need more random numbers than `Context.uniform` makes cheaply."""

import numpy as np


def generator_from(draw: float) -> np.random.Generator:
    """Seeded by one of the sample's own uniform draws, so that its numbers are the sample's too."""
    return np.random.Generator(np.random.SFC64(int(draw * 2**53)))
