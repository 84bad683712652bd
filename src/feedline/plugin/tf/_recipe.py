"""A pipeline's graph and settings, from which each TensorFlow iterator makes a pipeline of its own."""

import contextlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from feedline._core.batch import Stored
from feedline._core.nested import leaves
from feedline._graph.nodes import Edge, Graph, Node, Output
from feedline._operators.catalogue import catalogue
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._pipeline.stored import load_pipeline
from feedline._schema.operator import Kind
from feedline._tensors.host import TensorListCPU, stored
from feedline.plugin.tf._inference import Form, infer_forms


def _on_host(edges: Sequence[Edge]) -> tuple[Output, ...]:
    return tuple(Output(edge, "cpu") for edge in edges)


class Recipe:
    def __init__(self, pipeline: Pipeline | bytes, **overrides: Any) -> None:
        """Overrides that are None or -1 leave the pipeline's own setting."""
        if isinstance(pipeline, Pipeline):
            graph, options = internals(pipeline).graph, internals(pipeline).configuration.keywords()
            if internals(pipeline).iter_setup and _feeds(graph):
                raise ValueError("TensorFlow does not call iter_setup; give the external_source a source")
        elif isinstance(pipeline, bytes | bytearray | str):
            graph, options = load_pipeline(pipeline)
        else:
            raise TypeError(
                f"pipeline must be a Pipeline, not {pipeline!r:.80}; call a @pipeline_def function first"
            )
        self.edges = graph.output_edges
        self.names = list(graph.outputs) if _is_flat_dict(graph.outputs) else None
        self.graph = replace(graph, outputs=_on_host(self.edges))
        self.feeds = _feeds(graph)
        self.options = options | {name: value for name, value in overrides.items() if value not in (None, -1)}
        self.options["device_id"] = None
        internals(Pipeline(**self.options)).configuration.options()  # checks them

    @property
    def batch_size(self) -> int:
        return self.options["batch_size"]

    def open(self, graph: Graph | None = None, **overrides: Any) -> Pipeline:
        pipeline = Pipeline(**self.options | overrides)
        internals(pipeline).use_graph(graph or self.graph)
        return pipeline

    def forms(self) -> list[Form | None]:
        """Each output's type and static shape, from a trial batch. None where that could have side effects."""
        harmless = _without_side_effects(self.graph.nodes())
        wanted = [edge for edge in self.edges if edge.node in harmless]
        forms = self._try_out(wanted) if wanted else {}
        count = None if self.feeds or self.options["on_error"] == "drop" else self.batch_size
        found = map(forms.get, self.edges)
        return [form and Form(form.dtype, (count, *form.shape), "") for form in found]

    def _try_out(self, edges: Sequence[Edge]) -> dict[Edge, Form]:
        nodes = Graph(_on_host(edges)).nodes()
        used = dict.fromkeys([*edges, *(edge for node in nodes for edge in node.edges)])
        attempts = [{edge: edge for edge in used if edge.node.branch is None}]
        if len(attempts[0]) < len(used):
            # First all branches at once. That may fail, since a condition may be there to prevent it.
            copies = _unconditional(nodes)
            attempts.insert(0, {edge: Edge(copies[edge.node], edge.slot) for edge in used})
        for stand_ins in attempts:
            try:
                results = self._trial_batch(list(stand_ins.values()))
            except (RuntimeError, ValueError) as error:
                failure = str(error)
                continue
            is_flat = all(isinstance(batch, Stored) for batch in results)
            return infer_forms(nodes, dict(zip(stand_ins, results, strict=True))) if is_flat else {}
        warnings.warn(
            f"static shapes cannot be inferred, since a trial batch failed: {failure}", stacklevel=6
        )
        return {}

    def _trial_batch(self, edges: Sequence[Edge]) -> list[Any]:
        graph = Graph(_on_host(edges))
        options = dict.fromkeys(("output_dtype", "output_ndim", "output_layout"))
        options |= {"prefetch_queue_depth": 1, "on_error": "skip", "max_errors": 1000, "jpeg_index_budget": 0}
        if not any(node.mixes_samples for node in graph.nodes()):
            options["batch_size"] = 1
        with contextlib.closing(self.open(graph, **options)) as trial:
            return run(trial, flat=False)


def _unconditional(nodes: Sequence[Node]) -> dict[Node, Node]:
    """Copies that run on every sample. Where branches meet, the first one's result goes on."""
    copies: dict[Node, Node] = {}

    def moved(edge: Edge) -> Edge:
        return Edge(copies[edge.node], edge.slot)

    for node in nodes:
        inputs = tuple(map(moved, node.inputs))
        if node.merges:
            copies[node] = Node(catalogue()["copy"], inputs[:1], {}, {}, 1, serial=node.serial)
        else:
            arguments = {name: moved(edge) for name, edge in node.argument_inputs.items()}
            copies[node] = replace(
                node, inputs=inputs, argument_inputs=arguments, branch=None, draws_like=None
            )
    return copies


def _without_side_effects(nodes: Sequence[Node]) -> set[Node]:
    """The nodes that can run without the user's code being called."""
    found: set[Node] = set()
    for node in nodes:
        is_harmless = node.operator.is_pure and node.operator.kind is not Kind.FEED
        if is_harmless and found.issuperset(node.needs):
            found.add(node)
    return found


def _is_flat_dict(outputs: Any) -> bool:
    return isinstance(outputs, dict) and len(list(leaves(outputs))) == len(outputs)


def _feeds(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes() if node.operator.kind is Kind.FEED]


def run(pipeline: Pipeline, flat: bool = True) -> list[Any]:
    """The next batch of each output. With `flat`, structured samples are refused."""
    batches = [stored(output) if isinstance(output, TensorListCPU) else output for output in pipeline.run()]
    if flat and not all(isinstance(batch, Stored) for batch in batches):
        raise TypeError("an output holds lists, tuples or dicts; take them apart in the graph")
    return batches
