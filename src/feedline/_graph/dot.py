"""A graph in Graphviz's DOT language."""

from feedline._graph.nodes import Graph

_COLOURS = {"cpu": "blue", "gpu": "darkgreen", "mixed": "darkorange"}


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")
    return f'"{escaped}"'


def to_dot(graph: Graph, show_tensors: bool, use_colors: bool) -> str:
    numbers = {node: number for number, node in enumerate(graph.nodes())}
    lines = ["digraph feedline {", "  node [shape=box];"]
    for node, number in numbers.items():
        colour = f", color={_COLOURS[node.device]}" if use_colors else ""
        lines.append(f"  n{number} [label={_quoted(node.title)}{colour}];")
        for name, edge in [*(("", edge) for edge in node.inputs), *node.argument_inputs.items()]:
            label = f"output {edge.slot} {name}".strip() if show_tensors else name
            lines.append(f"  n{numbers[edge.node]} -> n{number} [label={_quoted(label)}];")
        if branch := node.branch:
            lines.append(
                f'  n{numbers[branch.choice]} -> n{number} [label="case {branch.case}", style=dashed];'
            )
    for number, edge in enumerate(graph.output_edges):
        lines.append(f'  out{number} [label="output {number}", shape=oval];')
        lines.append(f"  n{numbers[edge.node]} -> out{number};")
    return "\n".join([*lines, "}\n"])
