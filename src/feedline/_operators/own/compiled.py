"""Numba functions as steps of a tape."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Batch, Stored, Strided, packed_strides
from feedline._core.enums import ELEMENT_TYPES
from feedline._core.errors import DataError, SampleErrors, refuse
from feedline._core.memory import address_of
from feedline._kernels.users import Form, batch_caller, filling_kernel, free_all, returning_kernel
from feedline._operators.common.limits import refuse_oversized
from feedline._operators.own.calling import lost_batch, sample_seeds
from feedline._schema.context import Context
from feedline._schema.operator import INPUT_COUNT, operator
from feedline._sources.steps import UserFunction
from feedline._tape.deferred import Deferred, write
from feedline._tape.tables import row_addresses
from feedline._tape.tape import Tape
from feedline._tape.views import place_packed

_MOST_ARRAYS = 28  # a kernel has so many parameters to spare
_MOST_CHANNELS = 4  # a loop over so few is unrolled if their number is compiled in, and runs twice as fast


def form_of(batch: Batch) -> Form:
    if batch.dtype == np.float16:
        raise TypeError("Numba has no float16; cast the data to types.FLOAT")
    channels = batch.shapes[:, -1] if batch.ndim > 1 else np.zeros(1)
    is_fixed = channels.min() == channels.max() <= _MOST_CHANNELS
    return Form(batch.dtype.name, batch.ndim, length=int(channels[0]) if is_fixed else 0)


def _extents(batches: Sequence[Batch], count: int) -> np.ndarray:
    return np.concatenate([np.empty((count, 0), np.int64), *(batch.shapes for batch in batches)], axis=1)


def _count_outputs(arguments: Mapping[str, Any]) -> int:
    for types, ranks in (("in_types", "ins_ndim"), ("out_types", "outs_ndim")):
        if len(arguments[types]) != len(arguments[ranks]):
            raise ValueError(f"{types} and {ranks} must have the same length")
        if np.float16 in arguments[types]:
            raise TypeError(f"{types} cannot hold FLOAT16, which Numba lacks")
    inputs, outputs = len(arguments["in_types"]), len(arguments["out_types"])
    if inputs != arguments[INPUT_COUNT]:
        raise ValueError(f"in_types describes {inputs} inputs, but there are {arguments[INPUT_COUNT]}")
    if inputs + outputs > _MOST_ARRAYS:
        raise ValueError(f"there can be {_MOST_ARRAYS} inputs and outputs in all, not {inputs + outputs}")
    if arguments["setup_fn"] is None and arguments["outs_ndim"] != arguments["ins_ndim"][:outputs]:
        raise ValueError(
            "without setup_fn each output has the shape of its input, so outs_ndim must match ins_ndim"
        )
    return outputs


def _fill(
    function: Callable[..., Any], tape: Tape, targets: Sequence[Strided], inputs: Sequence[Batch]
) -> None:
    arrays = [*targets, *(place_packed(batch, tape) for batch in inputs)]
    kernel, extents = filling_kernel(function, tuple(map(form_of, arrays))), _extents(arrays, tape.count)
    tape.add(
        kernel, *(each.addresses for each in arrays), row_addresses(extents, tape), recover=kernel.recover
    )


class _Filled(Deferred):
    def __init__(
        self, function: Callable[..., Any], inputs: Sequence[Batch], shapes: np.ndarray, dtype: np.dtype
    ) -> None:
        self._function, self._inputs = function, inputs
        self.shapes, self.dtype, self.layout = shapes, dtype, ""

    def _write(self, tape: Tape, target: Strided) -> None:
        if target.is_packed:
            _fill(self._function, tape, [target], self._inputs)
        else:
            write(self._place(tape), tape, target)


def _failures(context: Context, tape: Tape) -> dict[int, BaseException]:
    """Runs a tape that may hold the steps of earlier operators, which take the blame for their own errors."""
    failures = context.engine.workers.run(tape)
    for failure in failures.values():
        if isinstance(failure.error, DataError):
            failure.error.operator = failure.error.operator or failure.operator
    return {sample: failure.error for sample, failure in failures.items()}


@operator(
    "_numba_function",
    outputs=_count_outputs,
    pure=False,
    work="user's code",
    mixes_samples=lambda arguments: arguments.get("batch_processing", False),
)
def numba_function(
    context: Context,
    *inputs: Batch,
    run_fn: UserFunction,
    out_types: tuple[np.dtype, ...],
    in_types: tuple[np.dtype, ...],
    outs_ndim: tuple[int, ...],
    ins_ndim: tuple[int, ...],
    setup_fn: UserFunction | None = None,
    batch_processing: bool = False,
) -> Sequence[Batch]:
    """Has a Numba function fill the outputs."""
    for number, (batch, dtype, ndim) in enumerate(zip(inputs, in_types, ins_ndim, strict=True)):
        if (batch.dtype, batch.ndim) != (dtype, ndim):
            raise TypeError(
                f"input {number} is {batch.ndim}-D {batch.dtype}, but ins_ndim and in_types say {ndim}-D {dtype}"
            )
    shapes = [batch.shapes for batch in inputs[: len(out_types)]]
    if setup_fn:
        shapes = [np.zeros((context.size, ndim), np.int64) for ndim in outs_ndim]
        setup_fn.function(shapes, [batch.shapes.copy() for batch in inputs])
        for each in shapes:
            _check_shapes(context, each, inputs)
    if len(shapes) == 1 and not batch_processing:
        result = _Filled(run_fn.function, inputs, shapes[0], out_types[0])
        forms = tuple(map(form_of, [result, *inputs]))
        filling_kernel(run_fn.function, forms)  # now, so that its errors name this node
        return [result]
    outputs = [context.engine.allocate(*each) for each in zip(shapes, out_types, strict=True)]
    targets, tape = [output.strided() for output in outputs], context.tape()
    if not batch_processing:
        _fill(run_fn.function, tape, targets, inputs)
        if errors := _failures(context, tape):
            raise SampleErrors(errors, outputs)
        return outputs
    arrays = [*targets, *(context.engine.allocate(batch.shapes, batch.dtype).strided() for batch in inputs)]
    for batch, copy in zip(inputs, arrays[len(targets) :], strict=True):
        write(batch, tape, copy)
    if errors := _failures(context, tape):
        raise SampleErrors(errors)
    call = batch_caller(run_fn.function, tuple(map(form_of, arrays)))
    try:
        call(np.stack([each.addresses for each in arrays], axis=1), _extents(arrays, context.size))
    except DataError as error:
        raise lost_batch(error, context.size) from None
    return outputs


def _check_shapes(context: Context, shapes: np.ndarray, inputs: Sequence[Batch]) -> None:
    refuse(shapes < 0, lambda sample: f"setup_fn gave the negative shape {shapes[sample].tolist()}")
    alike = next(
        (batch.shapes for batch in inputs if batch.shapes.shape == shapes.shape), np.ones_like(shapes)
    )
    refuse_oversized(context, shapes, alike, "")


class _Results:
    """A row per sample, for the addresses and extents of results that a kernel allocates. It frees them."""

    def __init__(self, count: int, forms: Sequence[Form]) -> None:
        self.starts = np.cumsum([0, *(1 + form.ndim for form in forms)]).tolist()
        self.rows = np.zeros((count, self.starts[-1] + 1), np.int64)
        free_all(0, 0, 0)  # a finaliser is no place to compile
        weakref.finalize(self, self._free, self.rows, self.starts[:-1]).atexit = False

    @staticmethod
    def _free(rows: np.ndarray, starts: list[int]) -> None:
        for start in starts:
            free_all(address_of(rows) + 8 * start, len(rows), rows.strides[0])


def call_returning(
    context: Context,
    function: Any,
    inputs: Sequence[Stored | None],
    forms: tuple[Form | None, ...],
    count: int,
) -> tuple[list[Stored], dict[int, BaseException]]:
    """The results of a function that returns arrays, and the errors of the samples for which it raised."""
    if len(inputs) > _MOST_ARRAYS:
        raise ValueError(f"a Numba function can have {_MOST_ARRAYS} parameters, not {len(inputs)}")
    kernel, returned = returning_kernel(function, forms, count)
    tape, results = context.tape(), _Results(context.size, returned)
    arrays = [place_packed(batch, tape) for batch in inputs if batch is not None]
    extents, seeds = row_addresses(_extents(arrays, context.size), tape), sample_seeds(context) >> 21
    addresses = [each.addresses for each in arrays]
    tape.add(kernel, *addresses, extents, seeds, row_addresses(results.rows, tape), recover=kernel.recover)
    tape.keep(results)
    errors = _failures(context, tape)
    outputs: list[Stored] = []
    for form, start in zip(returned, results.starts, strict=False):
        if (dtype := np.dtype(form.dtype)) not in ELEMENT_TYPES:
            raise TypeError(f"the function returns {dtype}, but a tensor holds booleans, integers or floats")
        shapes = results.rows[:, start + 1 : start + 1 + form.ndim].copy()
        strides = packed_strides(shapes, dtype.itemsize)
        outputs.append(Strided(results.rows[:, start].copy(), shapes, strides, dtype, "", results, False))
    return outputs, errors
