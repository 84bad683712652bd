"""A pipeline's graph and settings, from which each TensorFlow iterator makes a pipeline of its own."""

import contextlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from feedline._core.batch import Stored
from feedline._core.nested import leaves
from feedline._graph.nodes import Edge, Graph, Node, Output
from feedline._pipeline.pipeline import Pipeline
from feedline._pipeline.stored import load_pipeline
from feedline._schema.operator import Kind
from feedline.plugin.tf._inference import Form, infer_forms


def _on_host(edges: Sequence[Edge]) -> tuple[Output, ...]:
    return tuple(Output(edge, "cpu") for edge in edges)


class Recipe:
    def __init__(self, pipeline: Pipeline | bytes, **overrides: Any) -> None:
        """Overrides that are None or -1 leave the pipeline's own setting."""
        if isinstance(pipeline, Pipeline):
            graph, options = pipeline._traced(), pipeline._storable_options()
            for name in (
                "py_num_workers",
                "py_start_method",
                "py_callback_pickler",
                "stall_warning",
                "timeout",
            ):
                options[name] = getattr(pipeline, f"_{name}")
            if type(pipeline).iter_setup is not Pipeline.iter_setup and _feeds(graph):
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
        Pipeline(**self.options)._options()  # checks them

    @property
    def batch_size(self) -> int:
        return self.options["batch_size"]

    def open(self, graph: Graph | None = None, **overrides: Any) -> Pipeline:
        pipeline = Pipeline(**self.options | overrides)
        pipeline._graph = graph or self.graph
        return pipeline

    def forms(self) -> list[Form] | None:
        """Each output's type and static shape, from a trial batch. None where a trial could have side effects."""
        nodes = self.graph.nodes()
        if self.feeds or not all(node.operator.is_pure for node in nodes):
            return None
        used = list(dict.fromkeys([*self.edges, *(edge for node in nodes for edge in node.edges)]))
        options = dict.fromkeys(("output_dtype", "output_ndim", "output_layout"))
        options |= {"prefetch_queue_depth": 1, "on_error": "skip", "max_errors": 1000, "jpeg_index_budget": 0}
        if not any(node.mixes_samples for node in nodes):
            options["batch_size"] = 1
        with contextlib.closing(self.open(Graph(_on_host(used)), **options)) as trial:
            try:
                results = run(trial, flat=False)
            except (RuntimeError, ValueError) as error:
                warnings.warn(
                    f"static shapes cannot be inferred, since a trial batch failed: {error}", stacklevel=5
                )
                return None
        if not all(isinstance(batch, Stored) for batch in results):
            return None
        forms = infer_forms(nodes, dict(zip(used, results, strict=True)))
        count = None if self.options["on_error"] == "drop" else self.batch_size
        return [Form(forms[edge].dtype, (count, *forms[edge].shape), "") for edge in self.edges]


def _is_flat_dict(outputs: Any) -> bool:
    return isinstance(outputs, dict) and len(list(leaves(outputs))) == len(outputs)


def _feeds(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes() if node.operator.kind is Kind.FEED]


def run(pipeline: Pipeline, flat: bool = True) -> list[Any]:
    """The next batch of each output. With `flat`, structured samples are refused."""
    batches = [getattr(output, "_batch", output) for output in pipeline.run()]
    if flat and not all(isinstance(batch, Stored) for batch in batches):
        raise TypeError("an output holds lists, tuples or dicts; take them apart in the graph")
    return batches
