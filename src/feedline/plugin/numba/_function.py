"""Numba functions that fill their outputs."""

from collections.abc import Callable, Sequence
from typing import Any

from feedline._core.enums import DALIDataType
from feedline._trace.calls import call
from feedline._trace.functions import FunctionObject


def numba_function(
    *inputs: Any,
    run_fn: Callable[..., Any],
    out_types: Sequence[DALIDataType],
    in_types: Sequence[DALIDataType],
    outs_ndim: Sequence[int],
    ins_ndim: Sequence[int],
    setup_fn: Callable[..., Any] | None = None,
    batch_processing: bool = False,
    blocks: Sequence[int] | None = None,
    threads_per_block: Sequence[int] | None = None,
    **common: Any,
) -> Any:
    """Compiles `run_fn(*outputs, *inputs)`, and has it fill the outputs of each sample without the GIL.

    With `batch_processing` each of its parameters is a list of samples. Output i has the shape of input i,
    unless `setup_fn(out_shapes, in_shapes)` sets `out_shapes[i][sample][:]`.
    """
    arguments = dict(locals())
    del arguments["blocks"], arguments["threads_per_block"]
    if (blocks is not None or threads_per_block is not None) and common.get("device") != "cpu":
        raise ValueError(
            "numba_function: blocks and threads_per_block are for a CUDA kernel, which feedline cannot run; "
            "give a run_fn for the CPU, and leave them out"
        )
    arguments |= arguments.pop("common")
    return call("_numba_function", *arguments.pop("inputs"), **arguments)


class NumbaFunction(FunctionObject):
    """`numba_function` with its arguments."""

    def __init__(
        self,
        run_fn: Callable[..., Any],
        out_types: Sequence[DALIDataType],
        in_types: Sequence[DALIDataType],
        outs_ndim: Sequence[int],
        ins_ndim: Sequence[int],
        setup_fn: Callable[..., Any] | None = None,
        device: str = "cpu",
        batch_processing: bool = False,
        **others: Any,
    ) -> None:
        arguments = {"run_fn": run_fn, "setup_fn": setup_fn, "batch_processing": batch_processing, **others}
        arguments |= {
            "out_types": out_types,
            "in_types": in_types,
            "outs_ndim": outs_ndim,
            "ins_ndim": ins_ndim,
        }
        super().__init__(numba_function, device=device, **arguments)
