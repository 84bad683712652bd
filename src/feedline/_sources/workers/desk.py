"""What a task needs to know of the place where it runs, so that one task serves processes and threads alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Keep = Callable[[np.ndarray], Any]  # puts an array's data where its owner cannot change it


class Desk(NamedTuple):
    keep: Keep  # gives what to put in the result for an array that may change before the task ends
    carry: Callable[[Exception], Any]  # and for an error
    seed: Callable[[int], None]  # seeds the global generators, if the worker has them to itself


IN_THIS_PROCESS = Desk(np.ndarray.copy, lambda error: error, lambda _: None)
