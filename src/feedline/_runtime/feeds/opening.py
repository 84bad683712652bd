"""Chooses the feed for an `external_source` node."""

from feedline._graph.nodes import Node
from feedline._plan.plan import Plan
from feedline._runtime.feed import Feed
from feedline._runtime.feeds.assembly import Assembly
from feedline._runtime.feeds.parallel import ParallelIndexedFeed, ParallelStreamFeed
from feedline._runtime.feeds.queued import QueuedFeed
from feedline._runtime.feeds.serial import IndexedFeed, StreamFeed
from feedline._runtime.feeds.video import VideoFeed
from feedline._runtime.options import Options
from feedline._sources.kinds import SourceKind, source_kind
from feedline._sources.producers import Indexed, Stream


def _used_outputs(node: Node, plan: Plan) -> tuple[int, ...]:
    edges = [*plan.outputs, *(edge for stage in plan.stages for edge in stage.reads)]
    return tuple(sorted({edge.slot for edge in edges if edge.node is node} or {0}))


def open_feed(node: Node, plan: Plan, options: Options) -> Feed:
    arguments, assemble = node.arguments, Assembly(node, _used_outputs(node, plan), options)
    if node.operator.name == "experimental.inputs.video":
        return VideoFeed(node, assemble, options)
    if (source := arguments.get("source")) is None:
        return QueuedFeed(node, assemble)
    kind, is_batched, copies = source_kind(source), arguments["batch"], not arguments.get("no_copy")
    is_parallel = arguments.get("parallel") and options.py_num_workers
    depth = arguments.get("prefetch_queue_depth")
    if kind is SourceKind.INDEXED:
        producer = Indexed(source, assemble.unpack, is_batched, bool(arguments.get("batch_info")))
        if is_parallel:
            return ParallelIndexedFeed(producer, assemble, options, depth)
        return IndexedFeed(producer, assemble, copies)
    stream = Stream(source, kind, arguments["cycle"], assemble.unpack, is_batched)
    if is_parallel:
        return ParallelStreamFeed(stream, assemble, options, depth)
    stream.running()  # now, since `__iter__` may rewind an iterator that another node shares
    return StreamFeed(stream, assemble, copies)
