"""Chooses whether the consumer's own thread makes the next batch.

Where a batch is mostly planning, and the consumer does little but wait, threads would only pass the GIL and the
data from core to core, which costs as much as the batch. Only the last tape still goes to a worker, so that its
output does not push the interpreter out of this core's cache.
"""

from feedline._plan.plan import Plan

_PATIENCE = 4  # light batches in a row


class Pace:
    def __init__(self, plan: Plan) -> None:
        is_on_host = all(node.device == "cpu" for node in plan.graph.nodes())
        # On the consumer's thread, nobody would be left to warn of a stall or to time it out.
        self._may_work_alone = is_on_host and all(node.operator.only_computes for node in plan.computed)
        self._light_batches = 0

    @property
    def is_better_alone(self) -> bool:
        return self._light_batches >= _PATIENCE

    def observe(self, planning: int, work: int, away: int) -> None:
        """Hears how long a batch took in Python and in kernels, and how long the consumer was busy elsewhere."""
        if self._may_work_alone and work < planning and away < planning:
            self._light_batches = min(self._light_batches + 1, 2 * _PATIENCE)
        else:
            self._light_batches //= 2
