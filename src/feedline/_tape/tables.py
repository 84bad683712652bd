"""Hands a step each sample's part of an array."""

import numpy as np

from feedline._tape.tape import Tape


def side_by_side(*parts: np.ndarray) -> np.ndarray:
    """A C-contiguous table of int64 from arrays of one shape, whatever their own order in memory."""
    count, width = parts[0].shape
    return np.concatenate(parts, axis=1, out=np.empty((count, width * len(parts)), np.int64))


def row_addresses(table: np.ndarray, tape: Tape) -> np.ndarray:
    """The address of each row of a C-contiguous array, which the tape keeps alive."""
    start, step = tape.table(table), table.nbytes // len(table) or 1  # an empty row is never read
    return np.arange(start, start + step * len(table), step)


def sample_tables(tables: np.ndarray, tape: Tape) -> np.ndarray | int:
    """The address of each sample's table, from an array with one per sample or one for all."""
    tables = np.ascontiguousarray(tables)
    return tape.table(tables) if len(tables) == 1 else row_addresses(tables, tape)
