"""`feedline preview`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from feedline._cli.scripts import load_pipeline, takes_pipeline, users_errors
from feedline._core.nested import leaves
from feedline._graph.nodes import Edge, Graph, Output
from feedline._pictures.sheets import Section, as_page, as_picture
from feedline._pictures.tiles import Part, Tile, sample_tile
from feedline._pipeline.pipeline import Pipeline

_BOX_LAYOUTS = {"xyXY": "ltrb", "xyWH": "xywh"}


def _lineage(edge: Edge) -> Iterator[Edge]:
    """The edge, and those before it along first inputs."""
    while True:
        yield edge
        if not edge.node.inputs:
            return
        edge = edge.node.inputs[0]


def _undoing(edge: Edge) -> tuple[np.ndarray, np.ndarray] | None:
    for node, _ in _lineage(edge):
        if spread := {"crop_mirror_normalize": "std", "normalize": "stddev"}.get(node.operator.name):
            terms = [node.argument(name) for name in ("mean", spread, "scale", "shift")]
            if {"mean", spread} & node.argument_inputs.keys() or any(term is None for term in terms):
                return None
            mean, deviation, scale, shift = (np.ravel(term) for term in terms)
            return (deviation / scale, mean - shift * deviation / scale) if scale.all() else None
    return None


def _box_form(edge: Edge) -> str | None:
    for node, _ in _lineage(edge):
        if node.operator.name == "box_encoder":
            return None if node.argument("offset") else "centre"
        if layout := node.arguments.get("bbox_layout"):
            return _BOX_LAYOUTS.get(layout)
        if "ltrb" in node.operator.arguments:
            return "xywh" if node.argument("ltrb") is False else "ltrb"
    return "ltrb"


def _parts(name: str, edge: Edge, value: Any, boxes: str | None) -> list[Part]:
    """Several, where an external source gives structured samples."""
    return [Part(name, batch._batch, _undoing(edge), boxes or _box_form(edge)) for batch in leaves(value)]


def _sections(pipeline: Pipeline, count: int, boxes: str | None, shows_steps: bool) -> list[Section]:
    graph = pipeline._traced()
    edges = graph.output_edges
    steps = [edge for edge in _lineage(edges[0]) if shows_steps and not edge.node.branch][::-1]
    # The same nodes draw the same numbers, so the steps are those of the batch that is shown.
    pipeline._graph = Graph(tuple(Output(edge, "cpu") for edge in (*edges, *steps)), graph.sinks)
    if pipeline._scheduler is not None:
        pipeline._scheduler.close()
    pipeline._scheduler, pipeline._expected_outputs = None, (None, None, None)
    try:
        values = pipeline.run()
    except StopIteration:
        raise click.ClickException("the pipeline's source gave no batch") from None
    names = [f"output {number}" for number in range(len(edges))]
    if isinstance(graph.outputs, dict):
        names = [str(key) for key, tree in graph.outputs.items() for _ in leaves(tree)]
    parts = [part for row in zip(names, edges, values, strict=False) for part in _parts(*row, boxes)]
    size = len(parts[0].batch)
    tiles = [sample_tile(parts, index) for index in range(min(size, count))]
    sections = [Section(f"{len(tiles)} of the {size} samples of the first batch", tiles)]
    if steps and size:
        stages = []
        for edge, value in zip(steps, values[len(edges) :], strict=True):
            part, *_ = _parts("", edge, value, None)
            sample = part.batch.sample(0)
            shape = f"{sample.dtype} {' x '.join(map(str, sample.shape))} {part.batch.layout}"
            stages.append(Tile(sample_tile([part], 0).picture, [edge.node.title, shape]))
        sections.append(Section("The first sample after each operator", stages))
    return sections


@click.command()
@takes_pipeline
@click.option(
    "-o",
    "--output",
    default="preview.png",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .png or .html file.",
)
@click.option("-n", "--samples", default=24, show_default=True, type=click.IntRange(1, 1024), help="At most.")
@click.option("--steps", is_flag=True, help="Also show one sample of the first output after each operator.")
@click.option(
    "--boxes", type=click.Choice(["ltrb", "xywh"]), help="Their form, where the graph does not tell."
)
def preview(
    target: str, keywords: dict[str, Any], output: Path, samples: int, steps: bool, boxes: str | None
) -> None:
    """Draw a batch of a pipeline, with normalisation undone, boxes, masks, labels and file names.

    NAME is a pipeline, or a function that makes one, in a script or an importable module. The exit status is 1
    if that fails, and 2 for wrong arguments.
    """
    if (suffix := output.suffix.lower()) not in (".png", ".html", ".htm"):
        raise click.UsageError(f"the output must be a .png or .html file, not {str(output)!r}")
    with users_errors():
        pipeline = load_pipeline(target, keywords)
        sections = _sections(pipeline, samples, boxes, steps)
        pipeline.close()
        if suffix == ".png":
            as_picture(sections).save(output, "PNG")
        else:
            output.write_text(as_page(target, sections), "utf-8")
    click.echo(f"Wrote {output}")
