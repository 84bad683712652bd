"""The pipeline: a graph, and the settings to run it with."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from feedline._core.enums import PipelineAPIType
from feedline._core.errors import DataError, OperatorValueError, explained
from feedline._gpu.streams import wait_for
from feedline._pipeline.checkpoints import check_fit, describe
from feedline._pipeline.configuration import Configuration
from feedline._pipeline.outputs import Delivery, lend, make_graph
from feedline._pipeline.stored import dump_checkpoint, dump_pipeline, load_pipeline
from feedline._trace import scope
from feedline._trace.calls import suggestion
from feedline._trace.data_node import DataNode

if TYPE_CHECKING:
    from feedline._graph.nodes import Graph, Node
    from feedline._runtime.feed import Feed
    from feedline._runtime.scheduler import Scheduler
    from feedline._schema.operator import Operator


def _written(data: bytes, filename: str | os.PathLike[str] | None) -> bytes:
    """Writes the file, if one is named, so that a kill at any moment leaves the old one or the new."""
    if filename is not None:
        path = Path(filename).resolve()
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a pipe or a device
        elif not path.parent.is_dir():
            raise FileNotFoundError(f"cannot write {filename}: there is no folder {path.parent}")
        else:
            partial = path.with_name(f".{path.name}.{os.getpid()}")
            partial.write_bytes(data)
            partial.replace(path)
    return data


class UnknownName(KeyError, RuntimeError):
    """DALI raises the one for some names and the other for others."""

    __str__ = RuntimeError.__str__


def is_meant(node: Node, wanted: DataNode | str) -> bool:
    return node.name == wanted if isinstance(wanted, str) else node.serial == wanted._edge.node.serial


class Pipeline(Configuration):
    """Reads, decodes and augments batches on background threads.

    Give it a graph with `@pipeline_def`, with `set_outputs`, or by overriding `define_graph`.
    """

    __module__ = "feedline.pipeline"

    _outputs: tuple[Any, ...] | None = None
    _graph: Graph | None = None
    _scheduler: Scheduler | None = None
    _is_closed = False
    _api_type: PipelineAPIType | None = None
    _checks_api = True
    _loaded_epochs = 0  # where the next Loader of this pipeline starts

    # Defining the graph

    @staticmethod
    def current() -> Pipeline | None:
        """The pipeline whose graph is being defined on this thread."""
        return scope.current_pipeline()

    @staticmethod
    def push_current(pipeline: Pipeline | None) -> Pipeline | None:
        previous = scope.current_pipeline()
        scope.stack.pipelines.append(pipeline)
        return previous

    @staticmethod
    def pop_current() -> None:
        scope.stack.pipelines.pop()

    def __enter__(self) -> Self:
        """Makes this the current pipeline. Leaving the block does not close it."""
        Pipeline.push_current(self)
        return self

    def __exit__(self, *_: object) -> None:
        Pipeline.pop_current()

    def define_graph(self) -> Any:
        """Subclasses return the outputs from here."""
        raise RuntimeError(
            "the pipeline has no graph; call set_outputs, override define_graph or use @pipeline_def"
        )

    def iter_setup(self) -> None:
        """Subclasses may call `feed_input` from here, once before each batch is started."""

    def set_outputs(self, *output_data_nodes: Any) -> None:
        """Each output is a node, a constant, or a list, tuple or dict of them. A lone dict names the outputs."""
        if self._scheduler is not None:
            raise RuntimeError("the outputs cannot be changed once the pipeline is built")
        self._outputs, self._graph = output_data_nodes, None

    def _set_returned(self, returned: Any) -> None:
        self.set_outputs(
            *(returned if isinstance(returned, list | tuple) else [] if returned is None else [returned])
        )

    def add_sink(self, edge: DataNode) -> None:
        """Has a node computed although no output needs it."""
        self._sinks.append(edge._edge.node)

    def _adopt(self, node: Node, outputs: list[DataNode]) -> list[DataNode]:
        """Hears of each node that is made while this is the current pipeline."""
        if node.preserve or not node.operator.is_pure:
            self._sinks.append(node)
        return outputs

    def _operands(
        self, operator: Operator, inputs: tuple[Any, ...], arguments: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Sees each call's inputs and arguments before they are checked."""
        return inputs, arguments

    def _traced(self) -> Graph:
        if self._graph is None:
            with self:
                if self._outputs is None:
                    self._set_returned(self.define_graph())
                self._graph = make_graph(self._outputs or (), self._sinks)
        return self._graph

    # Building

    def build(self) -> None:
        """Checks the graph and opens the readers. Everything that needs this calls it."""
        self._built()

    def _built(self) -> Scheduler:
        if self._is_closed:
            raise RuntimeError("the pipeline is closed")
        if self._scheduler is None:
            with self._building:
                self._scheduler = self._scheduler or self._make_scheduler()
            self.start_py_workers()
        return self._scheduler

    def _make_scheduler(self) -> Scheduler:
        from feedline._runtime.scheduler import Scheduler

        graph = self._traced()
        self._deliver = Delivery(graph, self._gpu, *self._expected_outputs, self._settings.pin_memory)
        scheduler = Scheduler(graph, replace(self._scheduler_options(), card=self._deliver.card))
        if self._checkpoint is not None:
            check_fit(self._checkpoint, scheduler)
            scheduler.restore(self._checkpoint["state"])
        return scheduler

    def start_py_workers(self) -> None:
        """Starts the processes of parallel sources. Call it before CUDA is used, if they are to be forked."""
        for feed in self._built().feeds.values():
            feed.start_workers()

    def close(self) -> None:
        """Ends the threads and processes. Batches that were handed out stay valid."""
        self._is_closed = True
        if self._scheduler is not None:
            self._scheduler.close()

    @property
    def num_outputs(self) -> int:
        return len(self._traced().outputs)

    def output_dtype(self) -> list[Any]:
        self._built()
        return list(self._deliver.dtypes)

    def output_ndim(self) -> list[Any]:
        self._built()
        return list(self._deliver.ndims)

    def reader_meta(self, name: str | None = None) -> dict[str, Any]:
        """The size and sharding of the named reader, or of each by its name."""
        readers = self._built().readers.items()
        metas = {
            node.name or f"__{node.operator.class_name}_{number}": reader.order.meta()
            for number, (node, reader) in enumerate(readers)
        }
        if name is not None and name not in metas:
            raise UnknownName(f"no reader that the outputs need is named {name!r}{suggestion(name, metas)}")
        return metas if name is None else metas[name]

    def epoch_size(self, name: str | None = None) -> Any:
        """The samples of all shards, with their padding, in the named reader, or in each by its name."""
        if name is not None:
            return self.reader_meta(name)["epoch_size_padded"]
        return {name: meta["epoch_size_padded"] for name, meta in self.reader_meta().items()}

    # Running

    @property
    def _own_iter_setup(self) -> Callable[[], None] | None:
        is_overridden = getattr(self.iter_setup, "__func__", None) is not Pipeline.iter_setup
        return self.iter_setup if is_overridden else None

    def run(self, cuda_stream: Any = None, /, **pipeline_inputs: Any) -> Any:
        """The next batch: a tuple with an entry per output, or a dict if they are named.

        Keywords feed the external sources of those names first.
        """
        self._check_api_type(PipelineAPIType.BASIC)
        if pipeline_inputs:
            self._feed_together(pipeline_inputs)
        self._prefetch()
        return lend(self.outputs(), cuda_stream)

    def _feed_together(self, inputs: dict[str, Any]) -> None:
        """All or none, since a batch left in one queue would meet the next call's batch in another."""
        puts = [self._accept(name, data) for name, data in inputs.items()]
        if self.empty() and not self._own_iter_setup:
            for node, feed in self._built().feeds.items():
                if node.name not in inputs:
                    feed.is_ready(needed=True)
        for put in puts:
            put()

    def schedule_run(self) -> None:
        """Starts batches until the prefetch queue is full."""
        self._check_api_type(PipelineAPIType.SCHEDULED)
        self._prefetch()

    def _prefetch(self) -> None:
        self._built().fill(self._own_iter_setup)

    def share_outputs(self, cuda_stream: Any = None) -> Any:
        """Waits for the oldest batch that was started, and returns it as `run` does."""
        self._check_api_type(PipelineAPIType.SCHEDULED)
        return lend(self.outputs(), cuda_stream)

    def release_outputs(self) -> None:
        """Has nothing to release: a batch's memory is reused when the last reference to it dies."""
        self._check_api_type(PipelineAPIType.SCHEDULED)

    def outputs(self, cuda_stream: Any = None) -> Any:
        """`release_outputs` and `share_outputs` in one."""
        result = self._built().next(self._own_iter_setup)
        return lend(self._deliver(result.outputs or []), cuda_stream)

    def output_stream(self) -> None:
        """None: outputs are complete when they are delivered, so there is no stream to wait for."""

    def reset(self) -> None:
        """Starts the next epoch of the external sources, once one of them has raised `StopIteration`."""
        if self._scheduler is not None:
            self._scheduler.reset()

    def empty(self) -> bool:
        """Whether no batch is in flight."""
        return self._scheduler is None or not self._scheduler.in_flight

    def feed_input(
        self,
        data_node: DataNode | str,
        data: Any,
        layout: str | None = None,
        cuda_stream: Any = None,
        use_copy_kernel: bool = False,
    ) -> None:
        """Queues a batch for an `external_source` without a source of its own, given as a node or by name."""
        wait_for(cuda_stream)
        self._accept(data_node, data, layout)()

    def _accept(self, wanted: DataNode | str, data: Any, layout: str | None = None) -> Callable[[], None]:
        if not (found := self._feed(wanted)):
            return lambda: None
        node, feed = found
        try:
            return feed.accept(data, layout)
        except (TypeError, ValueError, RuntimeError) as error:
            raise explained(error, f"feed_input for {node.title}") from error.__cause__

    def _feed(self, wanted: DataNode | str) -> tuple[Node, Feed] | None:
        """None for a node that no output needs."""
        if not isinstance(wanted, DataNode | str):
            raise TypeError(f"give the external_source to feed as a node or by name, not {wanted!r:.80}")
        feeds = self._built().feeds
        for node, feed in feeds.items():
            if is_meant(node, wanted):
                return node, feed
        if isinstance(wanted, str):
            names = [node.name for node in feeds if node.name]
            raise UnknownName(
                f"no external_source that the outputs need is named {wanted!r}{suggestion(wanted, names)}"
            )
        if wanted._edge.node.operator.kind.name != "FEED":
            raise TypeError(f"only an external_source can be fed, not {wanted._edge.node.title}")
        return None

    def input_feed_count(self, input_name: str) -> int:
        """How many batches to feed before the first run, for the prefetch queue to be full."""
        self._feed(input_name)
        return self._built().options.depth

    def enable_api_check(self, enable: bool) -> None:
        """Whether mixing `run`, `schedule_run` and iterators is an error."""
        self._checks_api = enable

    def _check_api_type(self, api_type: PipelineAPIType) -> None:
        if self._checks_api:
            self._api_type = api_type if self._api_type is None else self._api_type
            if self._api_type is not api_type:
                ways = {PipelineAPIType.BASIC: "run()", PipelineAPIType.SCHEDULED: "schedule_run()"}
                first, second = (ways.get(each, "an iterator") for each in (self._api_type, api_type))
                raise RuntimeError(
                    f"this pipeline is already driven by {first}; do not mix that with {second}"
                )

    @contextlib.contextmanager
    def _check_api_type_scope(self, api_type: PipelineAPIType) -> Iterator[None]:
        self._check_api_type(api_type)
        outer, self._checks_api = self._checks_api, False
        try:
            yield
        finally:
            self._checks_api = outer

    # What happened

    def bad_samples(self) -> list[DataError]:
        """The samples that were skipped or dropped so far, each once, with `source`, `operator` and `cause`."""
        return list(self._scheduler.bad_samples.listed.values()) if self._scheduler else []

    def stats(self) -> dict[str, Any]:
        """Speed, time per operator, the bottleneck, and operators' counters. The profiling page lists the keys."""
        from feedline._runtime.statistics import statistics

        return statistics(self._scheduler or self._built())

    def explain(self) -> None:
        """Prints the plan: the operators in the order in which they run, and where fusion ends."""
        from feedline._plan.description import describe_plan

        print(describe_plan((self._scheduler or self._built()).plan))

    def _repr_svg_(self) -> str | None:
        """A notebook shows the graph, once there is one."""
        from feedline._graph.svg import to_svg

        is_defined = self._graph or self._outputs or type(self).define_graph is not Pipeline.define_graph
        return to_svg(self._traced()) if is_defined else None

    def executor_statistics(self) -> dict[str, Any]:
        """Empty, as in DALI without `enable_memory_stats`: operators have no buffers of their own."""
        return {}

    def external_source_shm_statistics(self) -> dict[str, list[int]]:
        """The bytes in each slot of the workers' shared memory. Slots are made on first use, and fit their data."""
        feeds = self._scheduler.feeds.values() if self._scheduler else ()
        slots = [slot for feed in feeds for slot in feed.shared_memory()]
        return {
            "capacities": [size for size, _ in slots],
            "per_sample_capacities": [size // samples for size, samples in slots],
        }

    # Storing

    def serialize(
        self, define_graph: Callable[[], Any] | None = None, filename: str | os.PathLike[str] | None = None
    ) -> bytes:
        """The graph and the settings, for `deserialize`. `define_graph` supplies a graph if there is none yet."""
        if define_graph is not None:
            if not callable(define_graph):
                raise TypeError("define_graph must be a function; to write a file, pass filename=")
            with self:
                self._set_returned(define_graph())
        return _written(dump_pipeline(self._traced(), self._storable_options()), filename)

    @classmethod
    def deserialize(
        cls,
        serialized_pipeline: bytes | None = None,
        filename: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """A built pipeline from the result of `serialize`, or from its file. Keywords override stored settings."""
        if (serialized_pipeline is None) == (filename is None):
            raise ValueError("give either serialized_pipeline or filename")
        try:
            graph, options = load_pipeline(
                serialized_pipeline or (Path(filename).read_bytes() if filename else b"")
            )
        except ValueError as error:
            raise OperatorValueError(f"{filename}: {error}" if filename else str(error)) from None
        pipeline = cls(**options | kwargs)
        pipeline._graph = graph
        pipeline.build()
        return pipeline

    def deserialize_and_build(self, serialized_pipeline: bytes) -> None:
        """Takes the stored graph, and keeps this pipeline's own settings. A missing batch size is the stored one."""
        self.set_outputs()
        self._graph, stored = load_pipeline(serialized_pipeline)
        self._max_batch_size = self._max_batch_size or stored.get("batch_size")
        self.build()

    def save_graph_to_dot_file(
        self,
        filename: str | os.PathLike[str],
        *,
        show_tensors: bool = False,
        show_ids: bool | None = None,
        use_colors: bool = False,
    ) -> None:
        """Writes the graph for Graphviz, with edges named by their output and operators coloured by device."""
        from feedline._graph.dot import to_dot

        if show_ids is not None:
            scope.warn("show_ids is deprecated and has no effect, as in DALI", DeprecationWarning)
        _written(to_dot(self._traced(), show_tensors, use_colors).encode(), filename)

    def checkpoint(self, filename: str | os.PathLike[str] | None = None) -> bytes:
        """Where the batches delivered so far end. Pass it as `checkpoint=` to a pipeline with the same graph."""
        return _written(self._snapshot()({}), filename)

    def _snapshot(self) -> Callable[[dict[str, Any]], bytes]:
        """Notes the place cheaply. The result makes the checkpoint, with any further entries in it."""
        if not self._enable_checkpointing:
            raise RuntimeError("checkpoints need a pipeline that was made with enable_checkpointing=True")
        scheduler = self._built()
        if scheduler.dictated is not None:
            raise RuntimeError("a Loader decides what this pipeline reads; save its state_dict() instead")
        state, fixed = scheduler.snapshot(), describe(scheduler)
        return lambda more: dump_checkpoint({**fixed, "state": state(), **more})
