"""Image classification in plain JAX. A padded last batch keeps all shapes alike, so nothing is recompiled."""

import jax
import jax.numpy as jnp
import numpy as np
from recipes import training, validation

from feedline import Loader


def logits(weights, images):
    first, second, last = weights
    features = jax.nn.relu(jax.lax.conv(images, first, (2, 2), "VALID"))
    features = jax.nn.relu(jax.lax.conv(features, second, (1, 1), "VALID"))
    return features.max(axis=(2, 3)) @ last


def loss(weights, images, labels):
    return -jax.nn.log_softmax(logits(weights, images))[jnp.arange(len(labels)), labels].mean()


@jax.jit
def step(weights, velocity, images, labels):
    velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, jax.grad(loss)(weights, images, labels))
    return jax.tree.map(lambda w, v: w - 0.02 * v, weights, velocity), velocity


@jax.jit
def count(weights, images, labels, mask):
    return jnp.array([((logits(weights, images).argmax(1) == labels) & mask).sum(), mask.sum()])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, 0.1, shape) for shape in [(16, 3, 5, 5), (32, 16, 3, 3), (32, 3)]]
    velocity = jax.tree.map(np.zeros_like, weights)

    loader = Loader(training(), "jax", last_batch="drop")
    for _ in range(8):
        for images, labels in loader:
            weights, velocity = step(weights, velocity, images, labels)

    right, total = sum(count(weights, *batch) for batch in Loader(validation(), "jax", last_batch="pad"))
    print(f"accuracy {right / total:.2f} on {total} images")
