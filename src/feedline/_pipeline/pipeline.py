"""`Pipeline`: DALI's interface to a graph and the settings to run it with. `Internals` does the work."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self

from feedline._core.cuda import wait_for
from feedline._core.enums import PipelineAPIType
from feedline._core.errors import DataError, OperatorValueError, UnknownName
from feedline._pipeline import feeding
from feedline._pipeline.configuration import Configuration
from feedline._pipeline.internals import Internals, placeholder
from feedline._pipeline.stored import dump_pipeline, load_pipeline, written
from feedline._tensors.device import lend
from feedline._trace import scope
from feedline._trace.calls import suggestion
from feedline._trace.data_node import DataNode

P = ParamSpec("P")


def _with_parameters_of(model: Callable[P, object]) -> Callable[[Any], Callable[Concatenate[Any, P], None]]:
    """For a constructor that passes its arguments on, so that editors and `help` still show them."""
    return functools.wraps(vars(model)["__init__"], assigned=())


def _setting(name: str) -> Any:
    return property(lambda self: getattr(self._internals.configuration, name))


def internals(pipeline: Pipeline) -> Internals:
    """For what is built on pipelines. Whoever keeps it must keep the pipeline too."""
    return pipeline._internals


class Pipeline:
    """Reads, decodes and augments batches on background threads.

    Give it a graph with `@pipeline_def`, with `set_outputs`, or by overriding `define_graph`.
    """

    __module__ = "feedline.pipeline"
    _internals: Internals  # its only state, so that subclasses may use any other name

    @_with_parameters_of(Configuration)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._internals = Internals(self, Configuration(*args, **kwargs))

    batch_size = max_batch_size = _setting("batch_size")
    num_threads = _setting("num_threads")
    device_id = _setting("device_id")
    seed = _setting("seed")
    prefetch_queue_depth = _setting("prefetch_queue_depth")
    cpu_queue_size = _setting("cpu_queue_size")
    gpu_queue_size = _setting("gpu_queue_size")
    exec_pipelined = _setting("exec_pipelined")
    exec_async = _setting("exec_async")
    exec_dynamic = _setting("exec_dynamic")
    set_affinity = _setting("set_affinity")
    max_streams = _setting("max_streams")
    default_cuda_stream_priority = _setting("default_cuda_stream_priority")
    stream_policy = _setting("stream_policy")
    concurrency = _setting("concurrency")
    py_num_workers = _setting("py_num_workers")
    py_start_method = _setting("py_start_method")
    enable_memory_stats = False

    @property
    def exec_separated(self) -> bool:
        return isinstance(self.prefetch_queue_depth, dict)

    @property
    def is_restored_from_checkpoint(self) -> bool:
        return self._internals.configuration.checkpoint is not None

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

    @placeholder
    def define_graph(self) -> Any:
        """Subclasses return the outputs from here."""
        raise RuntimeError(
            "the pipeline has no graph; call set_outputs, override define_graph or use @pipeline_def"
        )

    @placeholder
    def iter_setup(self) -> None:
        """Subclasses may call `feed_input` from here, once before each batch is started."""

    def set_outputs(self, *output_data_nodes: Any) -> None:
        """Each output is a node, a constant, or a list, tuple or dict of them. A lone dict names the outputs."""
        self._internals.set_outputs(output_data_nodes)

    def add_sink(self, edge: DataNode) -> None:
        """Has a node computed although no output needs it."""
        self._internals.add_sink(edge._edge.node)

    # Building

    def build(self) -> None:
        """Checks the graph and opens the readers. Everything that needs this calls it."""
        self._internals.build()

    def start_py_workers(self) -> None:
        """Starts the processes of parallel sources. Call it before CUDA is used, if they are to be forked."""
        for feed in self._internals.build().feeds.values():
            feed.start_workers()

    def close(self) -> None:
        """Ends the threads and processes. Batches that were handed out stay valid."""
        self._internals.close()

    @property
    def num_outputs(self) -> int:
        return self._internals.output_count

    def output_dtype(self) -> list[Any]:
        self._internals.discover()
        return list(self._internals.delivery.dtypes)

    def output_ndim(self) -> list[Any]:
        self._internals.discover()
        return list(self._internals.delivery.ndims)

    def reader_meta(self, name: str | None = None) -> dict[str, Any]:
        """The size and sharding of the named reader, or of each by its name."""
        readers = self._internals.discover().readers.items()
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

    def run(self, cuda_stream: Any = None, /, **pipeline_inputs: Any) -> Any:
        """The next batch: a tuple with an entry per output, or a dict if they are named.

        Keywords feed the external sources of those names first.
        """
        self._internals.api_check.check(PipelineAPIType.BASIC)
        if pipeline_inputs:
            self._internals.feed_together(pipeline_inputs)
        self._internals.fill()
        return self.outputs(cuda_stream)

    def schedule_run(self) -> None:
        """Starts batches until the prefetch queue is full."""
        self._internals.api_check.check(PipelineAPIType.SCHEDULED)
        self._internals.fill()

    def share_outputs(self, cuda_stream: Any = None) -> Any:
        """Waits for the oldest batch that was started, and returns it as `run` does."""
        self._internals.api_check.check(PipelineAPIType.SCHEDULED)
        return self.outputs(cuda_stream)

    def release_outputs(self) -> None:
        """Has nothing to release: a batch's memory is reused when the last reference to it dies."""
        self._internals.api_check.check(PipelineAPIType.SCHEDULED)

    def outputs(self, cuda_stream: Any = None) -> Any:
        """`release_outputs` and `share_outputs` in one."""
        own = self._internals
        return own.take(lambda result: lend(own.deliver(result), cuda_stream))

    def output_stream(self) -> None:
        """None: outputs are complete when they are delivered, so there is no stream to wait for."""

    def reset(self) -> None:
        """Starts the next epoch of the external sources, once one of them has raised `StopIteration`."""
        if runner := self._internals.built:
            runner.reset()

    def empty(self) -> bool:
        """Whether no batch is in flight."""
        runner = self._internals.built
        return runner is None or not runner.in_flight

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
        self._internals.accept(data_node, data, layout)()

    def input_feed_count(self, input_name: str) -> int:
        """How many batches to feed before the first run, for the prefetch queue to be full."""
        runner = self._internals.build()
        feeding.find(runner.feeds, input_name)
        return runner.options.depth

    def enable_api_check(self, enable: bool) -> None:
        """Whether mixing `run`, `schedule_run` and iterators is an error."""
        self._internals.api_check.is_enabled = enable

    # Private in DALI too, but programs with iterators of their own call them

    def _prefetch(self) -> None:
        self._internals.fill()

    def _check_api_type_scope(self, api_type: PipelineAPIType) -> AbstractContextManager[None]:
        return self._internals.api_check.scope(api_type)

    # What happened

    def bad_samples(self) -> list[DataError]:
        """The samples that were skipped or dropped so far, each once, with `source`, `operator` and `cause`."""
        runner = self._internals.built
        return list(runner.bad_samples.listed.values()) if runner else []

    def stats(self) -> dict[str, Any]:
        """Speed, time per operator, the bottleneck, and operators' counters. The profiling page lists the keys."""
        from feedline._runtime.statistics import statistics

        return statistics(self._internals.built or self._internals.build())

    def explain(self) -> None:
        """Prints the plan: the operators in the order in which they run, and where fusion ends."""
        from feedline._plan.description import describe_plan

        print(describe_plan(self._internals.plan))

    def _repr_svg_(self) -> str | None:
        """A notebook shows the graph, once there is one."""
        from feedline._graph.svg import to_svg

        return to_svg(self._internals.graph) if self._internals.has_graph else None

    def executor_statistics(self) -> dict[str, Any]:
        """Empty, as in DALI without `enable_memory_stats`: operators have no buffers of their own."""
        return {}

    def external_source_shm_statistics(self) -> dict[str, list[int]]:
        """The bytes in each slot of the workers' shared memory. Slots are made on first use, and fit their data."""
        feeds = self._internals.built.feeds.values() if self._internals.built else ()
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
            self._internals.define(define_graph)
        graph, options = self._internals.graph, self._internals.configuration.storable()
        return written(dump_pipeline(graph, options), filename)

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
        internals(pipeline).use_graph(graph)
        pipeline.build()
        return pipeline

    def deserialize_and_build(self, serialized_pipeline: bytes) -> None:
        """Takes the stored graph, and keeps this pipeline's own settings. A missing batch size is the stored one."""
        self.set_outputs()  # refuses a pipeline that is built
        (graph, stored), configuration = load_pipeline(serialized_pipeline), self._internals.configuration
        configuration.batch_size = configuration.batch_size or stored.get("batch_size")
        self._internals.use_graph(graph)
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
        written(to_dot(self._internals.graph, show_tensors, use_colors).encode(), filename)

    def checkpoint(self, filename: str | os.PathLike[str] | None = None) -> bytes:
        """Where the batches delivered so far end. Pass it as `checkpoint=` to a pipeline with the same graph."""
        return written(self._internals.snapshot()({}), filename)
