"""Exact, resumable epochs over a pipeline, on any number of ranks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, Literal

from numpy.typing import ArrayLike

from feedline._core.checks import integer
from feedline._core.enums import PipelineAPIType
from feedline._loader.batches import Presentation
from feedline._loader.epochs import Epochs, Lanes, Place
from feedline._loader.executor import Executor, delegation
from feedline._loader.ranks import find_rank
from feedline._loader.reading import Reading, common_length
from feedline._loader.sources import Sources
from feedline._loader.states import check_state, make_state, resumed_position
from feedline._loader.weights import Weights
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._plan.plan import derive_seed
from feedline._runtime.job import Result
from feedline._trace.scope import warn

__all__ = ["Loader"]


class Loader:
    """Each `for` loop is an epoch, in which all ranks take equally many steps and see every sample once.

    A batch has the structure of the pipeline's outputs, with tensors of `framework` in it. An output whose
    samples differ in shape is a list of tensors, and those that `ragged` names, by key or index, always are.

    - `shuffle` mixes the whole data set anew for each epoch. By default it is on if a reader asks to shuffle.
    - `seed` decides the order, and must be the same on all ranks. By default it is the pipeline's where there
      is one rank, and 0 where there are several.
    - `last_batch` is "partial", "drop", or "pad" to the full size with repeats.
    - `mask` ends each batch with a boolean per sample, false for padding and for stand-ins of bad samples.
      In a dict its key is "mask", or the string given here. By default it is on for `last_batch="pad"`.
    - `weights` is a number per sample, or "balanced" for classes of equal weight. An epoch then has
      `samples_per_epoch` samples, by default as many as the data set.
    - `rank` and `world_size` default to those of `torch.distributed` or JAX at the time of each loop.
    - `executor`, a `feedline.plugin.ray.RayExecutor`, has the same batches computed on other machines.
    """

    __module__ = "feedline"
    batch_sampler = None  # Lightning expects it wherever there is a `sampler`

    def __init__(
        self,
        pipeline: Pipeline,
        framework: Literal["numpy", "torch", "jax", "tf"] = "numpy",
        *,
        shuffle: bool | None = None,
        seed: int | None = None,
        last_batch: Literal["partial", "drop", "pad"] = "partial",
        mask: bool | str | None = None,
        ragged: Iterable[int | str] = (),
        weights: ArrayLike | Literal["balanced"] | None = None,
        samples_per_epoch: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        if not isinstance(pipeline, Pipeline):
            hint = "; call that function to make one" if callable(pipeline) else ""
            raise TypeError(f"a Loader needs a Pipeline, not {type(pipeline).__name__}{hint}")
        if pipeline.is_restored_from_checkpoint:
            raise ValueError("a Loader resumes with load_state_dict; make the pipeline without checkpoint=")
        if last_batch not in ("partial", "drop", "pad"):
            raise ValueError(f"last_batch must be 'partial', 'drop' or 'pad', not {last_batch!r}")
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(f"executor must be a feedline.plugin.ray.RayExecutor, not {executor!r:.80}")
        if (rank is None) != (world_size is None):
            raise ValueError("give both rank and world_size, or neither")
        self._given_rank = None
        if world_size is not None:
            world_size = integer("world_size", world_size, 1)
            self._given_rank = integer("rank", rank, 0, world_size), world_size
        self._pipeline, self._internals = pipeline, internals(pipeline)
        self._scheduler = self._internals.scheduler()
        self._framework, self._last_batch = framework, last_batch
        self._given_seed = None if seed is None else integer("seed", seed, 0)
        mask = last_batch == "pad" if mask is None else mask
        self._present = Presentation(self._internals.graph.outputs, framework, mask, ragged)
        self._choose_order(shuffle, weights, samples_per_epoch)
        self._delegation = delegation(self._scheduler, executor) if executor else None
        self._reading, self._sources = Reading(self._internals), Sources(self._scheduler)
        self._internals.api_check.in_use = PipelineAPIType.ITERATOR  # an earlier `run` does no harm
        self._place = Place(self._internals.loaded_epochs, 0)  # what a state says
        self._next_start: Place | None = self._place  # None from the start of a loop until its end
        self._latest_loop: object = None
        self._resumed_lanes: Lanes | None = None
        self._has_warned_of_padding = False

    def _choose_order(self, shuffle: bool | None, weights: Any, samples_per_epoch: int | None) -> None:
        readers = self._scheduler.readers.values()
        if not readers and (shuffle or weights is not None or self._last_batch != "partial"):
            raise ValueError(
                "shuffle, weights and last_batch need a reader, since an external source makes its own batches; "
                "fn.readers.dataset reads any object with __len__ and __getitem__"
            )
        if weights is None and samples_per_epoch is not None:
            raise ValueError(
                "samples_per_epoch goes with weights; without them an epoch has every sample once"
            )
        if weights is not None and shuffle is not None and not shuffle:
            raise ValueError("weighted samples are always shuffled; leave out shuffle=False")
        self._samples = self._length = common_length(self._scheduler) if readers else 0
        if samples_per_epoch is not None:
            self._length = integer("samples_per_epoch", samples_per_epoch, 1, 1 << 47)
        tables, orders = [each.table for each in readers], [each.order.options for each in readers]
        self._weights = None if weights is None else Weights.of(weights, self._samples, tables)
        if shuffle is None:
            shuffle = weights is not None or any(
                each.random_shuffle or each.shuffle_after_epoch for each in orders
            )
        self._shuffle = bool(shuffle)
        blocks = (table.blocks for table in tables if table.blocks and shuffle and weights is None)
        self._blocks = next(blocks, None)

    def _epochs(self) -> Epochs:
        """Made anew for each loop, since trainers start their process group after they are given the Loader."""
        rank, world_size = self._given_rank or find_rank(self._framework)
        seed = self._default_seed(world_size) if self._given_seed is None else self._given_seed
        batch_size = self._scheduler.options.batch_size
        order = self._last_batch, self._shuffle, self._weights, seed
        return Epochs(self._length, batch_size, *order, rank, world_size, self._blocks, self._resumed_lanes)

    def _default_seed(self, world_size: int) -> int:
        readers = self._scheduler.readers
        seeds = [reader.order.options.shuffle_after_epoch_seed for reader in readers.values()]
        if world_size == 1:  # ranks commonly differ in these
            seeds += [*(node.seed for node in readers), self._scheduler.options.seed]
        return next((seed % (1 << 63) for seed in seeds if seed is not None), 0)

    @property
    def pipeline(self) -> Pipeline:
        return self._pipeline

    @property
    def epoch(self) -> int:
        """The number of the epoch that is under way, or that comes next if none is."""
        return self._place.epoch

    @property
    def sampler(self) -> Any:
        """Where PyTorch programs and Lightning look for `set_epoch`."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next loop. If a loaded state is in that epoch, its place is kept."""
        epoch = integer("epoch", epoch, 0)
        if self._next_start is None or self._next_start.epoch != epoch:
            self._place = self._next_start = Place(epoch, 0)

    def __len__(self) -> int:
        """The number of steps in a whole epoch, which is the same on every rank."""
        if not self._samples:
            raise TypeError("a Loader without a reader has no length: its epoch ends when a source does")
        return len(self._epochs())

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return _Loop(self)

    def state_dict(self) -> dict[str, Any]:
        """Where the batches delivered so far end, as plain data. With only readers, it is the same on all ranks."""
        epochs = self._epochs()
        lanes = {"lanes": list(epochs.lanes(self.epoch)[1:])} if self._blocks else {}
        return make_state(
            **lanes,
            **self._place._asdict(),
            seed=epochs.seed,
            order=self._order(),
            sources=self._sources.state(epochs.world_size),
        )

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop give the rest of the saved epoch, also with other ranks or another batch size."""
        check_state(state)
        place = Place(state["epoch"], resumed_position(state, self._order()))
        self._sources.restore(state["sources"])
        self._place = self._next_start = place
        self._given_seed, self._latest_loop = state["seed"], None
        self._resumed_lanes = (
            Lanes(place.epoch, *state["lanes"]) if place.position and "lanes" in state else None
        )
        self._reading = Reading(self._internals)

    def _order(self) -> dict[str, Any]:
        return {
            "samples": self._samples,
            "samples_per_epoch": self._length,
            "shuffle": self._shuffle,
            "weights": self._weights and self._weights.digest,
            **({"blocks": [self._blocks.length, self._blocks.window]} if self._blocks else {}),
        }

    def _begin(self, token: object) -> tuple[Epochs, Place]:
        epochs, start = self._epochs(), self._next_start
        if self._samples and not len(epochs):
            raise ValueError(
                f"last_batch='drop' leaves nothing of {epochs.length} samples, since one step of all ranks takes "
                f"{epochs.batch_size * epochs.world_size}"
            )
        if start is None:  # the last loop was left early
            can_skip = self._samples or self._sources.can_rewind
            start = Place(self._place.epoch + 1, 0) if can_skip else self._place
        self._sources.begin(start, epochs.world_size)
        self._scheduler.delegate(self._delegation)
        seed = epochs.seed if self._pipeline.seed is None else self._pipeline.seed
        # Readers' tickets tell the ranks apart, and so their random numbers. Sources count alike on all ranks.
        self._scheduler.reseed(derive_seed(seed, epochs.rank) if epochs.rank and not self._samples else seed)
        self._place, self._next_start, self._latest_loop = start, None, token
        return epochs, start

    def _end(self, place: Place) -> None:
        if not place.position and not self._sources.can_rewind:
            warn("a source has ended before the epoch's first batch; cycle='raise' starts an iterable again")
        self._place = self._next_start = self._next_start or Place(place.epoch + 1, 0)
        self._internals.loaded_epochs = self._place.epoch
        self._sources.rewind(self._place.epoch)
        if not self._samples:
            self._scheduler.reset()

    def _take(self, epochs: Epochs, place: Place) -> Any:
        """The batch of the step at this place, or None for one that is not to be delivered."""
        if not self._samples:
            self._internals.fill()
            return self._internals.take(partial(self._finish, epochs, epochs.batch_size), skip_empty=False)
        if not epochs.stretch(place.position):
            raise StopIteration
        samples = epochs.share(place.position).samples
        if not (
            samples or self._present.mask_key or self._last_batch == "pad" or self._has_warned_of_padding
        ):
            self._has_warned_of_padding = True
            warn(
                f"no sample is left for the last step of rank {epochs.rank}, so it repeats one to keep step with "
                "the others; pass mask=True to tell which"
            )
        return self._reading.take(epochs, place, partial(self._finish, epochs, samples))

    def _finish(self, epochs: Epochs, samples: int, result: Result) -> Any:
        """The slots from `samples` on hold padding."""
        if result.errors and not len(result.slots) and epochs.world_size == 1:
            return None  # it has lost all its samples, and there are no other ranks to keep step with
        return self._present(self._internals.deliver(result), (result.slots < samples) & ~result.stand_ins)


class _Loop:
    """One epoch. Unlike a generator, it can go on after an error.

    It learns which epoch when its first batch is asked for, since Lightning calls `set_epoch` after `iter`.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader, self._token = loader, object()
        self._epochs: Epochs | None = None
        self._has_ended = False

    def __iter__(self) -> _Loop:
        return self

    def __next__(self) -> Any:
        loader = self._loader
        if self._has_ended:
            raise StopIteration
        if self._epochs is None:
            self._epochs, self._place = loader._begin(self._token)
        if loader._scheduler.feeds and loader._latest_loop is not self._token:
            raise RuntimeError(
                "this loop is over, since another loop or a loaded state has moved its external sources; for "
                "two loops at once, make two pipelines"
            )
        epochs = self._epochs
        while True:
            place, taken = self._place, loader._scheduler.taken
            after = epochs.after(place) if epochs.length else Place(place.epoch, place.position + 1)
            try:
                batch = loader._take(epochs, place)
            except StopIteration:
                self._has_ended = True
                loader._end(place)
                raise
            finally:
                if loader._scheduler.taken != taken:  # an error may have cost the step too
                    self._place = loader._place = after
            if batch is not None:
                return batch
