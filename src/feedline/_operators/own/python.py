"""Python functions as operators. `_trace.functions` adapts them to the arrays of each framework."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.errors import DataError
from feedline._operators.own.calling import (
    Call,
    Layouts,
    StartMethod,
    count_outputs,
    hire,
    lost_batch,
    with_layouts,
)
from feedline._schema.context import Context
from feedline._schema.operator import INPUT_COUNT, operator
from feedline._sources.steps import UserFunction, as_array, outputs_of

_ARGUMENTS = """

    Args:
        function: Takes one value for each input, and returns one output, a tuple of several, or None.
        num_outputs: How many it returns.
        batch_processing: Call it once per batch, with a list of samples for each input and output.
        output_layouts: One layout for all outputs, or a list for the first ones.
        serial: Make one call at a time, in order. By default that is done for a function of batches or
            of no inputs, and any other runs on all of the pipeline's threads at once.
        num_workers: Run it in so many processes instead.
        start_method: How those are started.
    """


def _is_serial(arguments: Mapping[str, Any]) -> bool:
    if arguments["serial"] is None:
        return not arguments["num_workers"] and (arguments["batch_processing"] or not arguments[INPUT_COUNT])
    return arguments["serial"]


def _declare(name: str, summary: str, takes_batches: bool = False, **options: Any) -> None:
    def run(
        context: Context,
        *inputs: Stored,
        function: UserFunction,
        num_outputs: int = 1,
        batch_processing: bool = takes_batches,
        output_layouts: Layouts | None = None,
        serial: bool | None = None,
        num_workers: int = 0,
        start_method: StartMethod = "fork",
    ) -> list[Stored]:
        call = Call(context, function, inputs, num_outputs, output_layouts, num_workers, start_method)
        return (
            call.per_batch()
            if batch_processing
            else call.per_sample(not inputs if serial is None else serial)
        )

    run.__doc__ = summary + _ARGUMENTS
    operator(
        name,
        outputs=count_outputs,
        random=True,
        pure=False,
        mixes_samples=lambda arguments: arguments.get("batch_processing", takes_batches),
        serial=_is_serial,
        prepare=hire,
        **options,
    )(run)


_declare("python_function", "Calls a Python function on NumPy arrays, even if its results are not used.")
_declare(
    "dl_tensor_python_function",
    "As `fn.python_function`, with DLPack capsules.",
    takes_batches=True,
    hints=("synchronize_stream",),
    class_name="DLTensorPythonFunction",
)
_declare("_torch_python_function", "As `fn.python_function`, with PyTorch's tensors.")


@operator("_jax_function", outputs=count_outputs, random=True, mixes_samples=True, serial=True, prepare=hire)
def stacked_function(
    context: Context,
    *inputs: Stored,
    function: UserFunction,
    num_outputs: int = 1,
    output_layouts: Layouts | None = None,
) -> list[Stored]:
    """Calls a function with one array for each whole batch."""
    arrays = [function.export(np.array(batch.stack(), order="C")) for batch in inputs]
    try:
        with context.engine.meter.working(context.operator):
            returned = function.function(*arrays)
    except DataError as error:
        raise lost_batch(error, context.size) from None
    outputs = [np.array(as_array(each)) for each in outputs_of(returned, num_outputs)]
    for number, output in enumerate(outputs):
        if output.shape[:1] != (context.size,):
            raise ValueError(
                f"output {number} has the shape {output.shape}, but its first axis must count the batch's "
                f"{context.size} samples"
            )
    return with_layouts(list(map(Dense, outputs)), output_layouts, inputs)
