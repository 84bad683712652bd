"""Sources that run in workers, ahead of the pipeline. They give what they would give on the caller's thread."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from feedline._runtime.feed import Feed, Pulled
from feedline._runtime.feeds.assembly import Assembly
from feedline._runtime.feeds.serial import CountingFeed, saved_stream
from feedline._runtime.options import Options
from feedline._runtime.waiting import Patience
from feedline._sources.producers import Indexed, Stream
from feedline._sources.states import Unsavable, state_of
from feedline._sources.workers.desk import Desk
from feedline._sources.workers.processes import start_team
from feedline._sources.workers.team import Reply, Team, split


class _Staff:
    """The workers of one source, and the replies that they owe for each coming batch."""

    def __init__(self, work: Callable[..., Any], size: int, assemble: Assembly, options: Options) -> None:
        self._work, self._size, self._unpack, self._options = work, size, assemble.unpack, options
        self._team: Team | None = None
        self.ahead: deque[list[Reply]] = deque()

    @property
    def is_lost(self) -> bool:
        return self._team is not None and not self._team.is_usable

    def team(self) -> Team:
        if self._team is None or self.is_lost:
            self.close()
            self.ahead.clear()
            options = self._options
            self._team = start_team(
                self._work, self._size, options.py_start_method, options.py_callback_pickler
            )
        return self._team

    def wait(self, replies: Sequence[Reply], patience: Patience) -> None:
        team = self.team()

        def explain() -> str:
            return f"{self._unpack.title} waits for its source in {team.describe(reply)}"

        try:
            for reply in replies:
                team.wait(reply, lambda: patience.check(explain))
        except RuntimeError as error:
            raise self._unpack.explain(error) from None

    def shared_memory(self, samples: int) -> list[tuple[int, int]]:
        return [(size, samples) for size in self._team.shared_memory()] if self._team else []

    def close(self) -> None:
        if self._team is not None:
            self._team.close()


@dataclass
class _RemoteIndexed:
    producer: Indexed

    def __call__(self, desk: Desk, epoch: int, iteration: int, slots: range) -> list[Any]:
        return self.producer(desk.keep, epoch, iteration, slots)


class ParallelIndexedFeed(CountingFeed):
    """Workers share the samples of each batch, or take whole batches in turn."""

    def __init__(self, producer: Indexed, assemble: Assembly, options: Options, depth: int | None) -> None:
        size, self._assemble, self._is_batched = options.py_num_workers, assemble, producer.is_batched
        self._staff = _Staff(_RemoteIndexed(producer), size, assemble, options)
        self._shares = split(options.batch_size, 1 if producer.is_batched else size)
        self._depth = depth or -(-size // len(self._shares)) + 1  # so that every worker has a task waiting

    def start_workers(self) -> None:
        self._staff.team()

    def shared_memory(self) -> list[tuple[int, int]]:
        return self._staff.shared_memory(max(map(len, self._shares)))

    def _ask_ahead(self, count: int) -> deque[list[Reply]]:
        team, ahead = self._staff.team(), self._staff.ahead
        while len(ahead) < count:
            iteration = self.iteration + len(ahead)
            ahead.append([team.submit(self.epoch, iteration, slots) for slots in self._shares])
        return ahead

    def pull(self, patience: Patience) -> Pulled:
        ahead = self._ask_ahead(self._depth)
        self._staff.wait(replies := ahead[0], patience)
        if isinstance(next(filter(None, (reply.error for reply in replies)), None), StopIteration):
            ahead.clear()
            raise StopIteration
        self._ask_ahead(self._depth + 1)
        try:
            pulled = self._joined([reply.result() for reply in replies])
        except Exception:
            self._pass_on()  # only this batch is lost
            raise
        self._pass_on()
        return pulled

    def _pass_on(self) -> None:
        del self._staff.ahead[0]
        self.iteration += 1

    def _joined(self, shares: list[Any]) -> Pulled:
        if self._is_batched:
            return self._assemble(shares[0], copies=False)
        joined = [[tree for share in output for tree in share] for output in zip(*shares, strict=True)]
        return self._assemble(joined, copies=False)

    def restore(self, state: Any) -> None:
        super().restore(state)
        self._staff.ahead.clear()

    def close(self) -> None:
        self._staff.close()


@dataclass
class _RemoteStream:
    """Runs in the worker. Every answer tells the stream's state afterwards, which the parent cannot ask later."""

    stream: Stream
    keeps_state: bool

    def __call__(self, desk: Desk, action: str, saved: Any = None) -> tuple[list[Any] | None, Any]:
        trees = None
        if action == "next":
            with suppress(StopIteration):
                trees = self.stream.take(desk.keep, list)
        elif action == "rewind":
            self.stream.rewind()
        elif action == "load":
            self.stream.load_state_dict(saved)
        return trees, state_of(self.stream) if self.keeps_state else None


class ParallelStreamFeed(Feed):
    """One worker runs the iterable. Its ends are queued like its batches, so it runs on into the next epoch."""

    def __init__(self, stream: Stream, assemble: Assembly, options: Options, depth: int | None) -> None:
        self._staff = _Staff(_RemoteStream(stream, options.checkpointing), 1, assemble, options)
        self._assemble, self._depth, self._options = assemble, depth or 2, options
        self._state: Any = None
        self._is_at_start = True  # of an epoch
        self._is_asking = False  # stays so if an interrupt may have lost a reply
        self.can_rewind = stream.can_rewind

    def start_workers(self) -> None:
        self._staff.team()

    def shared_memory(self) -> list[tuple[int, int]]:
        return self._staff.shared_memory(self._options.batch_size)

    def _team(self) -> Team:
        if self._staff.is_lost or self._is_asking:
            error = RuntimeError(
                "the worker that runs its iterable was lost to a fork or an interrupt, and with it the place "
                "in the data; make a new pipeline"
            )
            raise self._assemble.unpack.explain(error)
        return self._staff.team()

    def _ask_ahead(self, count: int) -> deque[list[Reply]]:
        team, ahead = self._team(), self._staff.ahead
        while len(ahead) < count:
            self._is_asking = True
            ahead.append([team.submit("next")])
            self._is_asking = False
        return ahead

    def pull(self, patience: Patience) -> Pulled:
        ahead = self._ask_ahead(self._depth)
        self._staff.wait(ahead[0], patience)
        self._ask_ahead(self._depth + 1)
        self._is_at_start = False
        self._state = Unsavable("its source has just failed; run another batch first")
        try:
            trees, self._state = ahead[0][0].result()
            if trees is None:
                self._is_at_start = True
                raise StopIteration
            pulled = self._assemble(trees, copies=False)
        except Exception:
            del ahead[0]
            raise
        del ahead[0]
        return pulled

    def _command(self, *task: Any) -> None:
        reply = self._team().submit(*task)
        self._staff.ahead.clear()
        self._staff.wait([reply], Patience(self._options.stall_warning, self._options.timeout))
        _, self._state = reply.result()

    def reset(self) -> None:
        """A stream starts again when it ends, if at all."""

    def rewind(self, epoch: int) -> None:
        if not self._is_at_start:
            self._command("rewind")
            self._is_at_start = True

    def state(self) -> Any:
        if self._state is None:
            self._command("tell")
        return self._state

    def restore(self, state: Any) -> None:
        self._command("load", saved_stream(state))
        self._is_at_start = False

    def close(self) -> None:
        self._staff.close()
