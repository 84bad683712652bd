"""Element-wise functions and casts. A chain of them becomes one program, and one pass over memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feedline._core import arithmetic
from feedline._core.batch import Batch, Dense, Strided
from feedline._core.errors import refuse
from feedline._core.rounding import saturate
from feedline._kernels.elementwise import (
    BLOCK,
    MOST_INPUTS,
    REGISTER_BYTES,
    TARGET_SLOT,
    instruction,
    interpret,
    is_instruction,
)
from feedline._tape.convert import affine_terms
from feedline._tape.copy import Conversion, copy
from feedline._tape.deferred import Deferred, place, scratch_like
from feedline._tape.tables import row_addresses
from feedline._tape.tape import Tape
from feedline._tape.views import place_packed

SMALL_SAMPLE = 256  # elements; NumPy has done a batch of these before a tape is planned


class _Step(NamedTuple):
    """A step of a program in postfix order. One without operands fetches the next input."""

    name: str
    arity: int
    dtype: np.dtype


def is_small(batch: Batch) -> bool:
    return isinstance(batch, Dense) and batch.array.size <= SMALL_SAMPLE * len(batch)


def cast(batch: Batch, dtype: np.dtype) -> Batch:
    """Rounds and saturates."""
    if batch.dtype == dtype:
        return batch
    if isinstance(batch, Dense) and is_small(batch):
        return Dense(saturate(batch.array, dtype), batch.layout)
    inputs, steps = _program(batch, batch.shapes, MOST_INPUTS)
    return Formula(inputs, (*steps, _Step("cast", 1, dtype)), batch.shapes, batch.layout)


def apply(name: str, operands: Sequence[Batch], layout: str) -> Batch:
    """One of `arithmetic.FUNCTIONS`. Each sample's operands broadcast as in NumPy."""
    dtypes, result = arithmetic.signature(name, *[operand.dtype for operand in operands])
    if (arrays := _small_arrays(operands)) is not None:
        return Dense(arithmetic.compute(name, *arrays), layout)
    shapes = _broadcast_shapes(operands)
    if len(set(dtypes)) > 1 or not is_instruction(name, dtypes[0].name):
        return _NumPyFunction(name, operands, result, shapes, layout)
    inputs: list[Batch] = []
    steps: list[_Step] = []
    for number, (operand, dtype) in enumerate(zip(operands, dtypes, strict=True)):
        if operand.dtype != dtype and isinstance(operand, Dense) and is_small(operand):
            with np.errstate(all="ignore"):
                operand = Dense(operand.array.astype(dtype))
        its_inputs, its_steps = _program(
            operand, shapes, MOST_INPUTS - len(inputs) - len(operands) + number + 1
        )
        inputs += its_inputs
        steps += its_steps
        if operand.dtype != dtype:
            steps.append(_Step("promote", 1, dtype))
    return Formula(inputs, (*steps, _Step(name, len(operands), result)), shapes, layout)


def _small_arrays(operands: Sequence[Batch]) -> list[np.ndarray] | None:
    """The operands with one rank, if they and their result are small."""
    arrays = [operand.array for operand in operands if isinstance(operand, Dense)]
    if len(arrays) < len(operands):
        return None
    rank = max(array.ndim for array in arrays)
    if rank == 1:
        return arrays
    arrays = [array[(slice(None), *[None] * (rank - array.ndim))] for array in arrays]
    try:
        return arrays if math.prod(np.broadcast(*arrays).shape[1:]) <= SMALL_SAMPLE else None
    except ValueError:
        return None  # `_broadcast_shapes` words the error


def _broadcast_shapes(operands: Sequence[Batch]) -> np.ndarray:
    tensors = [operand for operand in operands if operand.ndim]
    if len(tensors) <= 1:
        return (tensors or operands)[0].shapes
    widest = max(tensors, key=lambda tensor: tensor.ndim)
    rank = widest.ndim
    if all(each is widest or (each.shapes == widest.shapes[:, -each.ndim :]).all() for each in tensors):
        return widest.shapes
    shapes = np.ones((len(tensors[0]), rank), np.int64)
    for tensor in tensors:
        ends, own = shapes[:, rank - tensor.ndim :], tensor.shapes
        refuse(
            (ends != own) & (ends != 1) & (own != 1),
            lambda sample: (
                "cannot broadcast the shapes "
                + " and ".join(str(tuple(each.shapes[sample].tolist())) for each in tensors)
                + "; counted from the last axis, their lengths must be equal or 1"
            ),
        )
        np.copyto(ends, own, where=own != 1)
    return shapes


def _program(batch: Batch, shapes: np.ndarray, room: int) -> tuple[Sequence[Batch], tuple[_Step, ...]]:
    """The inputs, `room` at most, and the steps that give `batch` inside a program with these shapes."""
    if isinstance(batch, Formula) and len(batch.inputs) <= room and _are_equal(batch.shapes, shapes):
        return batch.inputs, batch.steps
    return [batch], (_Step("input", 0, batch.dtype),)


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or np.array_equal(first, second)


def _crop_operand(operand: Batch, starts: np.ndarray, shapes: np.ndarray) -> Batch:
    if not operand.ndim:
        return operand
    spreads = operand.shapes == 1
    sizes = np.where(spreads, 1, shapes[:, -operand.ndim :])
    if _are_equal(sizes, operand.shapes):
        return operand
    return operand.crop(np.where(spreads, 0, starts[:, -operand.ndim :]), sizes)


def _spread(batch: Strided, shapes: np.ndarray) -> Strided:
    """A view that broadcasts the samples."""
    if _are_equal(batch.shapes, shapes):
        return batch
    strides = np.zeros_like(shapes)
    strides[:, shapes.shape[1] - batch.ndim :] = batch.strides * (batch.shapes != 1)
    return batch.view(batch.addresses, shapes, strides)


@lru_cache(maxsize=256)
def _assemble(steps: tuple[_Step, ...]) -> tuple[np.ndarray, int]:
    """The interpreter's program, and how many slots it uses."""
    rows, inputs, slot_count = [], 0, TARGET_SLOT + 1
    stack: list[tuple[int, np.dtype]] = []
    free: list[int] = []
    for number, step in enumerate(steps):
        if not step.arity:
            stack.append((inputs, step.dtype))
            inputs += 1
            continue
        operands = [slot for slot, _ in stack[-step.arity :]]
        kernel = instruction(step.name, step.arity, stack[-1][1].name, step.dtype.name)
        if number == len(steps) - 1:
            result = TARGET_SLOT
        elif free:
            result = free.pop()
        else:
            result, slot_count = slot_count, slot_count + 1
        rows.append([kernel.address, result, *(operands * 3)[:3]])
        free += [slot for slot in operands if slot > TARGET_SLOT]
        stack[-step.arity :] = [(result, step.dtype)]
    return np.array(rows, np.int64), slot_count


class Formula(Deferred):
    def __init__(
        self, inputs: Sequence[Batch], steps: tuple[_Step, ...], shapes: np.ndarray, layout: str
    ) -> None:
        self.inputs, self.steps, self.shapes, self.layout = inputs, steps, shapes, layout
        self.dtype = steps[-1].dtype

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        inputs = [_crop_operand(each, starts, shapes) for each in self.inputs]
        return Formula(inputs, self.steps, shapes, self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        if self._write_as_copy(tape, target):
            return
        packed = target if target.is_packed else scratch_like(self, tape)
        program, slot_count = _assemble(self.steps)
        slots = np.zeros((slot_count, 2), np.int64)
        addresses = np.zeros((len(self), TARGET_SLOT + 1), np.int64)
        for slot, batch in enumerate(self.inputs):
            addresses[:, slot], period = self._place_input(batch, tape)
            slots[slot] = batch.dtype.itemsize, period
        addresses[:, TARGET_SLOT], slots[TARGET_SLOT, 0] = packed.addresses, self.dtype.itemsize
        workspace, sizes = tape.scratch((slot_count + 1) * REGISTER_BYTES), self.shapes.prod(axis=1)
        tables = tape.table(slots), slot_count, tape.table(program), len(program)
        tape.add(interpret, addresses, workspace, sizes, *tables)
        if packed is not target:
            copy(tape, packed, target)

    def _write_as_copy(self, tape: Tape, target: Strided) -> bool:
        """A copy can cast or scale on its way, and needs no packed samples for it."""
        last, source = self.steps[-1], self.inputs[0]
        terms = None
        if len(self.inputs) == 2 and last.name == "mul" and self.dtype == np.float32:
            factor, source = sorted(self.inputs, key=lambda each: each.ndim)
            if factor.ndim or not isinstance(factor, Dense) or source.dtype == np.float64:
                return False
            if any(step.name not in ("input", "promote") for step in self.steps[:-1]):
                return False
            terms = affine_terms(None, factor.array[:, None], None)
        elif len(self.steps) != 2 or last.name != "cast" or self.dtype == np.bool_:
            return False
        copy(tape, _spread(place(source, tape), self.shapes), target, Conversion(terms))
        return True

    def _place_input(self, batch: Batch, tape: Tape) -> tuple[np.ndarray, int]:
        """The addresses of packed samples, and their size in bytes if they are to be repeated."""
        if isinstance(batch, Dense) and (size := batch.array[0].size) and BLOCK % size == 0:
            shape = batch.array.shape[1:]
            while shape[:1] == (1,):
                shape = shape[1:]
            if not shape or (self.shapes[:, -len(shape) :] == shape).all():
                return row_addresses(np.ascontiguousarray(batch.array), tape), size * batch.dtype.itemsize
        return place_packed(_spread(place(batch, tape), self.shapes), tape).addresses, 0


class _NumPyFunction(Deferred):
    """For functions that NumPy computes as fast as a kernel would, such as the trigonometric ones."""

    def __init__(
        self, name: str, operands: Sequence[Batch], dtype: np.dtype, shapes: np.ndarray, layout: str
    ) -> None:
        self.name, self.operands, self.dtype, self.shapes, self.layout = name, operands, dtype, shapes, layout

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        operands = [_crop_operand(each, starts, shapes) for each in self.operands]
        return _NumPyFunction(self.name, operands, self.dtype, shapes, self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        def compute(_: int, out: np.ndarray, *operands: np.ndarray) -> None:
            arithmetic.compute_into(self.name, out, *operands)

        tape.add_python(compute, target, *[place(operand, tape) for operand in self.operands])
