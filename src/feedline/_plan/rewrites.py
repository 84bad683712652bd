"""Rewrites of the graph, none of which changes a result.

Dead nodes need no rule, since a graph is only what its outputs reach. Nor does fusing: see `_tape.deferred`.
"""

from dataclasses import replace

import numpy as np

from feedline._core.nested import map_leaves
from feedline._graph.nodes import Branch, Edge, Graph, Node
from feedline._schema.operator import Kind


def _fingerprint(node: Node) -> object:
    """Equal for nodes that must compute the same."""
    operator = node.operator
    if operator.is_random or operator.kind is Kind.FEED or not operator.is_pure or node.name:
        return node
    arguments = frozenset(
        (name, (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value))
        for name, value in node.arguments.items()
    )
    return operator, node.inputs, frozenset(node.argument_inputs.items()), arguments, node.branch, node.merges


def share_equal_nodes(graph: Graph) -> Graph:
    replacements: dict[Node, Node] = {}
    known: dict[object, Node] = {}

    def moved(edge: Edge) -> Edge:
        return Edge(replacements[edge.node], edge.slot)

    def moved_branch(branch: Branch) -> Branch:
        return Branch(replacements[branch.choice], branch.case)

    for node in graph.nodes():
        rewired = replace(
            node,
            inputs=tuple(map(moved, node.inputs)),
            argument_inputs={name: moved(edge) for name, edge in node.argument_inputs.items()},
            branch=node.branch and moved_branch(node.branch),
            merges=tuple(map(moved_branch, node.merges)),
        )
        replacements[node] = known.setdefault(_fingerprint(rewired), rewired)
    outputs = map_leaves(lambda output: replace(output, edge=moved(output.edge)), graph.outputs)
    return Graph(outputs, tuple(replacements[node] for node in graph.sinks))
