"""How the consumer and the pipeline keep pace with each other. All times are nanoseconds."""

import time

from feedline._plan.plan import Plan
from feedline._runtime.job import Job
from feedline._schema.operator import Kind
from feedline._tape.meter import Meter

_MEETS_FILES = ("decoders.", "io.")
_PATIENCE = 4  # batches in a row


def _cannot_stall(plan: Plan) -> bool:
    operators = (node.operator for stage in plan.stages for node in stage.nodes)
    return all(
        each.kind is Kind.BATCH
        and each.is_pure
        and not each.prepare
        and not each.name.startswith(_MEETS_FILES)
        for each in operators
    )


class Pace:
    """Counts from the delivery of the first batch, so that start-up is left out."""

    def __init__(self, plan: Plan, may_work_alone: bool) -> None:
        self.batches = self.samples = 0
        self.first = self.latest = 0  # deliveries, by `time.perf_counter_ns`
        self.waited = self.in_sources = 0  # on the consumer's thread
        self._may_work_alone = may_work_alone and _cannot_stall(plan)
        self._spent = self._light_batches = 0

    @property
    def is_better_alone(self) -> bool:
        """Whether the consumer's own thread should make the next batch.

        Where a batch is mostly planning, and the consumer does little but wait, threads would only pass the GIL
        and the data from core to core, which costs as much as the batch.
        """
        return self._light_batches >= _PATIENCE

    def restart(self) -> None:
        """Counts afresh from the next delivery."""
        self.first = 0

    def delivered(self, job: Job, samples: int, meter: Meter) -> None:
        now, spent = time.perf_counter_ns(), self.waited + self.in_sources
        if self.first:
            self.batches += 1
            self.samples += samples
            away = now - self.latest - (spent - self._spent)
            is_light = self._may_work_alone and job.work < job.planning and away < job.planning
            self._light_batches = (
                min(self._light_batches + 1, 2 * _PATIENCE) if is_light else self._light_batches // 2
            )
        else:
            self.first = now
            self.batches = self.samples = self.waited = self.in_sources = spent = 0
            meter.work.clear()
            meter.planning.clear()
        self.latest, self._spent = now, spent
