"""A plan in words."""

from feedline._graph.nodes import Edge, Node
from feedline._plan.plan import Plan
from feedline._schema.operator import Kind

_MANNERS = {
    Kind.READER: "reads in parallel",
    Kind.FEED: "is pulled in order",
    Kind.BATCH: "whole batch",
    Kind.SAMPLES: "Python, per sample",
}


def stored_edges(plan: Plan) -> set[Edge]:
    """The results that are written to memory for the whole batch, so that fusion ends there."""
    return {*plan.outputs, *(edge for stage in plan.stages for edge in stage.stores)}


def describe_plan(plan: Plan) -> str:
    nodes = [*plan.feeds, *plan.computed]
    numbers, stored = {node: number for number, node in enumerate(nodes, 1)}, stored_edges(plan)

    def name(edge: Edge) -> str:
        return f"#{numbers[edge.node]}" + (f".{edge.slot}" if edge.node.output_count > 1 else "")

    def row(node: Node) -> tuple[str, str, str]:
        given = [
            *map(name, node.inputs),
            *(f"{key}={name(edge)}" for key, edge in node.argument_inputs.items()),
        ]
        notes = [_MANNERS[node.operator.kind]]
        if node.operator.kind is Kind.BATCH:
            is_stored = not stored.isdisjoint(node.outputs)
            notes.append("stored" if is_stored else "may fuse with its user")
        if node.branch:
            notes.append(f"where #{numbers[node.branch.choice]} is case {node.branch.case}")
        if node.device != "cpu":
            notes.append(f"device={node.device}")
        return f"#{numbers[node]}", f"{node.title}({', '.join(given)})", "; ".join(notes)

    rows = [row(node) for node in nodes]
    first, second = (max(len(each[column]) for each in rows) for column in (0, 1))
    lines = [f"{number:>{first}}  {call:{second}}  {notes}" for number, call, notes in rows]
    return "\n".join([*lines, f"outputs: {', '.join(map(name, plan.outputs))}"])
