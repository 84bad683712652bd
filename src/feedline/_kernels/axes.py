"""Loops over the axes of a source and a target of any rank, in emitted code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from feedline._kernels.vectors import Value, Variable, int64, load, loop, select, when


class Axis(NamedTuple):
    size: Value
    source: Value  # strides, in bytes
    target: Value


class Axes:
    """`geometry` is the address of a shape, the source's strides and the target's, `rank` int64 each.

    The kernel deals with the `inner` axes itself. One that is -1 is absent, and has a size of 1.
    """

    def __init__(self, geometry: Value, rank: Value, inner: Sequence[Value]) -> None:
        self._geometry, self._rank, self._inner = geometry, rank, inner
        self.inner = [self._read(index) for index in inner]
        planes = Variable(1)
        for axis in self.inner:
            planes.value = select(axis.size > 0, planes.value, 0)
        with self.each_outer() as (_, outer):
            planes.value *= outer.size
        self.planes = planes.value  # 0 for an empty sample

    def _read(self, index: Value) -> Axis:
        cell = self._geometry + 8 * select(index < 0, 0, index)
        size, source, target = (load(cell + 8 * part * self._rank, int64) for part in range(3))
        return Axis(select(index < 0, 1, size), source, target)

    @contextmanager
    def each_outer(self) -> Iterator[tuple[Value, Axis]]:
        """The other axes with their numbers, from the last."""
        with loop(0, self._rank) as countdown:
            index = self._rank - 1 - countdown
            is_outer = index >= 0
            for inner in self._inner:
                is_outer &= index != inner
            with when(is_outer):
                yield index, self._read(index)

    @contextmanager
    def each_plane(
        self, source: Value, target: Value, watched: Value | int = -1
    ) -> Iterator[tuple[Value, Value, Value]]:
        """Both addresses at every index of the outer axes, with the index along `watched`, or else 0."""
        with loop(0, self.planes) as plane:
            start, to, rest, along = Variable(source), Variable(target), Variable(plane), Variable(0)
            with self.each_outer() as (index, outer):
                position = rest.value % outer.size
                rest.value //= outer.size
                start.value += position * outer.source
                to.value += position * outer.target
                along.value = select(index == watched, position, along.value)
            yield start.value, to.value, along.value
