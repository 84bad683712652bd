"""Finds this process's place in a distributed run. It imports no framework that is not in use."""

import sys


def find_rank(framework: str) -> tuple[int, int]:
    """The rank and the world size."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    # Asking JAX starts its devices, which take memory, so it is asked only if it is going to use them.
    jax = sys.modules.get("jax")
    if jax and (framework == "jax" or jax.distributed.is_initialized()):
        return jax.process_index(), jax.process_count()
    return 0, 1
