"""A pipeline on another machine, which computes whichever batch it is asked for."""

import os
import pickle
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline._core.errors import DataError
from feedline._core.tickets import Tickets
from feedline._graph.nodes import Edge
from feedline._loader.shipment import Shipment, contents
from feedline._loader.wire import Ending, pack, split, unpack
from feedline._runtime.crew import Crew
from feedline._runtime.evaluation import Evaluation, Fed, Program
from feedline._runtime.order import open_reader


@dataclass(frozen=True)
class Request:
    """All that a batch depends on, besides the plan. So any worker may answer it, any number of times."""

    tickets: Tickets
    seeds: list[int]
    fed: dict[tuple[int, int], Any]  # packed, by the number of the feed and of its output
    bad: dict[int, DataError]
    tolerant: bool


@dataclass(frozen=True)
class Reply:
    parts: list[Any] | None  # packed; None if no sample is left
    endings: list[Ending]  # of each distinct output
    kept: np.ndarray  # as `wire.join` wants it
    slots: np.ndarray
    errors: list[DataError]
    counts: dict[str, int]  # of this worker so far


class _Unfinished(Evaluation):
    """Its results are the parts of the outputs that `wire.split` wants sent."""

    def _outputs(self) -> list[Any]:
        self.slots_at_cut = self.slots
        sent: dict[Edge, Any] = {}
        self.endings: list[Ending] = []
        for edge in dict.fromkeys(self._program.plan.outputs):
            ending, parts = split(self.values[edge])
            self.endings.append(ending)
            for part in parts:
                sent[Edge(edge.node, -len(sent) - 1)] = part
        self.values.clear()
        self.values.update(sent)  # where they lose their bad samples together
        self.values.store(sent, whole=True)
        return list(map(pack, self.values.values()))


class Outpost:
    def __init__(self, shipped: bytes, threads: int) -> None:
        shipment: Shipment = pickle.loads(shipped)
        with suppress(OSError):
            os.chdir(shipment.folder)
        plan, self._crew = shipment.plan, Crew(threads, 0)
        readers: dict[Any, Any] = {}
        self._program = Program(plan, readers, shipment.settings)
        try:
            for node, expected in zip(plan.readers, shipment.contents, strict=True):
                readers[node] = open_reader(node, shipment.batch_size, plan.seeds[node])
                if (found := contents(readers[node])) != expected:
                    told = f"{found[0]}, and the trainer {expected[0]}"
                    raise RuntimeError(
                        f"{node.title} at {node.origin} finds other data than the trainer does: "
                        f"{'the names or sizes of the files differ' if found[0] == expected[0] else told}. "
                        "All machines need the same files under the same paths"
                    )
            plan.prepare(self._crew.shared)
        except BaseException:
            self.close()
            raise

    def compute(self, request: Request) -> Reply:
        """May be called on several threads at once."""
        plan, crew = self._program.plan, self._crew
        seeded = replace(plan, seeds=dict(zip(plan.seeds, request.seeds, strict=True)))
        batches = {Edge(plan.feeds[feed], slot): unpack(each) for (feed, slot), each in request.fed.items()}
        program, fed = replace(self._program, plan=seeded), Fed(dict(batches), request.bad)
        evaluation = _Unfinished(program, crew, request.tickets, fed, request.tolerant)
        parts, slots = evaluation.run(), evaluation.slots
        crew.engine.pool.tick()
        errors = evaluation.errors
        if parts is None:
            return Reply(None, [], slots, slots, errors, crew.shared.counts())
        kept = evaluation.slots_at_cut.searchsorted(slots)
        return Reply(parts, evaluation.endings, kept, slots, errors, crew.shared.counts())

    def close(self) -> None:
        for reader in self._program.readers.values():
            reader.table.close()
        self._crew.close()
