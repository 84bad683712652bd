"""A graph as a picture, for notebooks. It flows from the top."""

import html
from collections import defaultdict

from feedline._graph.nodes import Graph, Node

_LETTER, _HEIGHT, _GAP, _ROW = 7.5, 26, 16, 58  # pixels
_COLOURS = {"cpu": "#dbe9fb", "gpu": "#d8f2d8", "mixed": "#fde8cc"}


def to_svg(graph: Graph) -> str:
    nodes, outputs = graph.nodes(), graph.output_edges
    heights: dict[Node, int] = dict.fromkeys(nodes, 1)  # so that each stands just above its first user
    for node in reversed(nodes):
        for needed in node.needs:
            heights[needed] = max(heights[needed], heights[node] + 1)
    rows: defaultdict[int, list[tuple[Node | int, str]]] = defaultdict(list)
    rows[0] = [(number, f"output {number}") for number in range(len(outputs))]
    for node in nodes:
        rows[heights[node]].append((node, node.title))

    def span(row: list[tuple[Node | int, str]]) -> float:
        return sum(len(text) * _LETTER + 2 * _GAP for _, text in row)

    width, top, places, boxes = max(map(span, rows.values())) + 2 * _GAP, max(rows), {}, []
    for height, row in rows.items():
        left, y = (width - span(row) + _GAP) / 2, (top - height) * _ROW + 1
        for key, text in row:
            size, fill = len(text) * _LETTER + _GAP, "#eee" if isinstance(key, int) else _COLOURS[key.device]
            places[key] = left + size / 2, y
            boxes.append(
                f'<rect x="{left}" y="{y}" width="{size}" height="{_HEIGHT}" rx="5" fill="{fill}" stroke="#888"/>'
                f'<text x="{left + size / 2}" y="{y + 17}">{html.escape(text)}</text>'
            )
            left += size + _GAP

    def arrow(source: Node, target: Node | int, is_data: bool) -> str:
        (x, y), (to_x, to_y) = places[source], places[target]
        bend = (to_y - y - _ROW) / 3  # one that skips rows swings out around them
        path = f"M{x},{y + _HEIGHT} C{x + bend},{y + _ROW} {to_x + bend},{to_y - _GAP} {to_x},{to_y}"
        return f'<path d="{path}" fill="none" stroke="#888" stroke-dasharray="{0 if is_data else 4}"/>'

    arrows = [arrow(edge.node, number, True) for number, edge in enumerate(outputs)]
    for node in nodes:
        arrows += [arrow(needed, node, index < len(node.inputs)) for index, needed in enumerate(node.needs)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top * _ROW + _HEIGHT + 2}" '
        f'font-family="monospace" font-size="12" text-anchor="middle">{"".join(arrows + boxes)}</svg>'
    )
