"""Keeps a pipeline's external sources at the place where a Loader stands."""

import json
from typing import Any

from feedline._loader.epochs import Place
from feedline._runtime.scheduler import Scheduler
from feedline._trace.scope import warn


class Sources:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.can_rewind = bool(scheduler.feeds) and all(feed.can_rewind for feed in scheduler.feeds.values())
        self._saved_split: list[int] | None = None
        self._has_warned = False

    def begin(self, place: Place, world_size: int) -> None:
        """Readies them for a loop from this place."""
        saved, split = self._saved_split, self._split(world_size)
        if saved not in (None, split) and (place.position or not self.can_rewind):
            raise ValueError(
                f"external sources choose their own samples, so they resume only with the world size and batch "
                f"size that they had, {saved}, not {split}; set_epoch starts a source that can be restarted afresh"
            )
        if not place.position:
            self.rewind(place.epoch)
        self._saved_split = None

    def rewind(self, epoch: int) -> None:
        """Only if need be, since an iterable can tell when it is started twice."""
        if self.can_rewind and self._scheduler.supply.intake.untouched_epoch != epoch:
            self._scheduler.rewind(epoch)

    def _split(self, world_size: int) -> list[int]:
        return [world_size, self._scheduler.options.batch_size]

    def state(self, world_size: int) -> dict[str, Any] | None:
        if not self._scheduler.feeds:
            return None
        if not self._scheduler.options.checkpointing:
            # Trainers save every loader that has a state_dict, whether or not anyone means to resume.
            if not self._has_warned:
                warn(f"this state cannot be resumed from: {_NEEDS_CHECKPOINTING}")
            self._has_warned = True
            return None
        return {
            "split": self._saved_split or self._split(world_size),
            "rewound_to": self._scheduler.supply.intake.untouched_epoch,
            "pipeline": json.loads(json.dumps(self._scheduler.snapshot()())),
        }

    def restore(self, saved: dict[str, Any] | None) -> None:
        count = len(self._scheduler.feeds)
        if saved is None:
            if count:
                raise ValueError(f"this state does not tell where the sources stood: {_NEEDS_CHECKPOINTING}")
            return
        if (found := len(saved["pipeline"]["feeds"])) != count:
            raise ValueError(f"this state is of a pipeline with {found} external sources, not {count}")
        self._scheduler.restore(saved["pipeline"])
        self._saved_split, self._scheduler.supply.intake.untouched_epoch = (
            list(saved["split"]),
            saved["rewound_to"],
        )


_NEEDS_CHECKPOINTING = "a pipeline with external sources must be made with enable_checkpointing=True"
