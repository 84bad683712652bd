"""What a callable `external_source` is told about the data that it is asked for."""

from dataclasses import dataclass


@dataclass(slots=True)
class SampleInfo:
    """Which sample to give."""

    idx_in_epoch: int
    idx_in_batch: int
    iteration: int
    epoch_idx: int


@dataclass(slots=True)
class BatchInfo:
    """Which batch to give."""

    iteration: int
    epoch_idx: int
