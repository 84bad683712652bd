"""The kinds of error, and how they get their context."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np


class DataError(RuntimeError):
    """A sample's data cannot be read or decoded. The only error that a pipeline ever skips.

    `source` names the file or record, and `operator` the step that failed. The pipeline fills in both.
    """

    __module__ = "feedline"

    def __init__(self, cause: str, source: str = "", operator: str = "") -> None:
        super().__init__(cause)
        self.cause, self.source, self.operator = cause, source, operator

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.operator, self.source, self.cause)))


class SampleErrors(Exception):
    """Carries the errors of some samples, by their index in the batch, from an operator to the runtime.

    The runtime adds the names of the operator and the file, so messages need neither. It then calls the
    operator again without those samples, unless there are `results`, in which they may hold anything.
    """

    def __init__(self, errors: Mapping[int, BaseException], results: Sequence[Any] | None = None) -> None:
        super().__init__(errors)
        self.errors, self.results = dict(errors), results


def refuse(wrong: np.ndarray, reason: Callable[[int], str], kind: type[Exception] = ValueError) -> None:
    """Fails the samples for which `wrong`, with one row per sample, holds anywhere."""
    if np.count_nonzero(wrong):
        indices = np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1)).tolist()
        raise SampleErrors({index: kind(reason(index)) for index in indices})


# DALI reports most failures of a run as RuntimeError, and programs catch that.
class OperatorValueError(ValueError, RuntimeError):
    pass


class OperatorTypeError(TypeError, RuntimeError):
    pass


class OperatorIndexError(IndexError, RuntimeError):
    pass


class UnknownName(KeyError, RuntimeError):
    """DALI raises the one for some names and the other for others."""

    __str__ = RuntimeError.__str__


_WITH_CONTEXT: dict[type[BaseException], type[Exception]] = {
    ValueError: OperatorValueError,
    TypeError: OperatorTypeError,
    IndexError: OperatorIndexError,
    RuntimeError: RuntimeError,
}


def explained(error: BaseException, before: str, after: str = "") -> BaseException:
    """The error with context around its message. One of any other kind keeps its type and gets a note."""
    if isinstance(error, StopIteration):  # it would pass for the end of the epoch
        error = RuntimeError("it raised StopIteration").with_traceback(error.__traceback__)
    if type(error) in _WITH_CONTEXT:
        message = f"{before}: {error}" + (f"\n{after}" if after else "")
        wider = _WITH_CONTEXT[type(error)](message)
        for note in getattr(error, "__notes__", ()):
            wider.add_note(note)
        return wider.with_traceback(error.__traceback__)
    error.add_note(f"In {before}. {after}".strip())
    return error
