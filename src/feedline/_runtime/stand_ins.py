"""`on_error="skip"`: the slots of bad samples are run again, with other tickets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._core.nested import Nested, leaves, map_value
from feedline._core.tickets import Tickets
from feedline._gpu.resident import Resident
from feedline._kernels.philox import uniform
from feedline._runtime.evaluation import Program
from feedline._runtime.values import packed
from feedline._tape.engine import Engine

if TYPE_CHECKING:
    from feedline._runtime.job import Result

_MOST_ATTEMPTS = 64
_KEY = 0x57A2D
_FAR = 1 << 48  # stand-ins take ordinals that no run reaches


def replace_lost(
    first: Result, evaluate: Callable[[Tickets], Result], program: Program, engine: Engine
) -> Result:
    """The batch with all its slots filled."""
    everyone, errors, parts = np.arange(len(first.tickets)), list(first.errors), [first]
    attempts, missing = np.zeros(len(everyone), np.int64), np.delete(everyone, first.slots)
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        attempts[missing] = attempt
        if program.plan.mixes_samples:  # the good samples' results depend on the stand-ins
            missing, parts = everyone, []
        part = evaluate(_substitutes(first.tickets.take(missing), attempts[missing], program))
        parts.append(part._replace(slots=missing[part.slots]))
        missing = np.delete(missing, part.slots)
        errors += part.errors
        if not len(missing):
            outputs = _merge(parts, engine)
            return first._replace(outputs=outputs, slots=everyone, stand_ins=attempts > 0, errors=errors)
    raise RuntimeError(
        f"no good sample was found to stand in for a bad one in {_MOST_ATTEMPTS} attempts, so most of the "
        f"data seems to be unreadable. The first error: {errors[0]}"
    )


def _substitutes(tickets: Tickets, attempts: np.ndarray, program: Program) -> Tickets:
    """Attempt 0 is the ticket itself. They depend on no seed, so readers that are in step stay so."""
    draws = uniform(_KEY, tickets.ordinals, attempts.max() + 1)[np.arange(len(tickets)), attempts]
    ordinals = np.where(attempts, _FAR + (draws * _FAR).astype(np.int64), tickets.ordinals)
    if tickets.positions is None:
        return Tickets(ordinals)
    size = min(len(reader.table) for reader in program.readers.values())
    positions = tickets.substitutes(ordinals) if tickets.substitutes else ordinals % size
    return Tickets(ordinals, np.where(attempts, positions, tickets.positions))


def _merge(parts: Sequence[Result], engine: Engine) -> list[Stored | Nested]:
    """The outputs of results that each hold some slots of one batch."""
    parts = [part for part in parts if part.outputs is not None]
    places = sorted(
        (slot, number, index) for number, part in enumerate(parts) for index, slot in enumerate(part.slots)
    )

    def interleave(batches: Sequence[Stored]) -> Stored:
        if isinstance(batches[0], Resident):
            return Resident.interleave([(batches[number], index) for _, number, index in places])
        merged = Ragged([batches[number].sample(index) for _, number, index in places], batches[0].layout)
        names = [batches[number].source(index) for _, number, index in places]
        merged.sources = names.__getitem__
        return packed(engine, merged)

    def merge_output(values: Sequence[Stored | Nested]) -> Stored | Nested:
        columns = zip(
            *(leaves(value.tree if isinstance(value, Nested) else value) for value in values), strict=True
        )
        merged = map_value(lambda _: interleave(next(columns)), values[0])
        return Nested(merged.tree, len(places)) if isinstance(merged, Nested) else merged

    return [merge_output(values) for values in zip(*(part.outputs or [] for part in parts), strict=True)]
