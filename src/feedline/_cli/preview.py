"""`feedline preview`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from feedline._cli.scripts import load_pipeline, takes_pipeline, users_errors
from feedline._core.enums import DALIImageType
from feedline._graph.nodes import Edge, Graph, Node, Output
from feedline._pictures.sheets import Section, as_page, as_picture
from feedline._pictures.tiles import Part, Tile, sample_tile
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._schema.operator import Kind
from feedline._tensors.host import stored

_BOX_LAYOUTS = {"xyXY": "ltrb", "xyWH": "xywh"}


def _is_made_up(node: Node) -> bool:
    """Such as a constant or a random number."""
    return not node.inputs and node.operator.kind not in (Kind.READER, Kind.FEED)


def _lineage(edge: Edge) -> Iterator[Edge]:
    """The edge, and those before it along the first inputs that bring data: `x` in `255 - x`."""
    yield edge
    while inputs := edge.node.inputs:
        yield (edge := next((each for each in inputs if not _is_made_up(each.node)), inputs[0]))


def _undoing(edge: Edge) -> tuple[np.ndarray, np.ndarray] | None:
    for node, _ in _lineage(edge):
        if spread := node.operator.divides_by:
            terms = [node.argument(name) for name in ("mean", spread, "scale", "shift")]
            if {"mean", spread} & node.argument_inputs.keys() or any(term is None for term in terms):
                return None
            mean, deviation, scale, shift = (np.ravel(term) for term in terms)
            return (deviation / scale, mean - shift * deviation / scale) if scale.all() else None
    return None


def _box_form(edge: Edge) -> str | None:
    for node, _ in _lineage(edge):
        if node.operator.box_form:
            return node.operator.box_form({**node.operator.defaults, **node.arguments})
        if layout := node.arguments.get("bbox_layout"):
            return _BOX_LAYOUTS.get(layout)
        if "ltrb" in node.operator.arguments:
            return "xywh" if node.argument("ltrb") is False else "ltrb"
    return "ltrb"


def _colours(edge: Edge) -> DALIImageType:
    """Decoders and conversions call what they make `output_type`, and readers call it `image_type`."""
    for node, _ in _lineage(edge):
        name = "output_type" if node.inputs else "image_type"
        if name in node.operator.arguments and isinstance(colours := node.argument(name), DALIImageType):
            return colours
    return DALIImageType.RGB


def _named_leaves(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    if hasattr(tree, "_asdict"):
        tree = tree._asdict()
    if isinstance(tree, dict):
        for key, part in tree.items():
            yield from _named_leaves(f"{name}.{key}" if name else str(key), part)
    elif isinstance(tree, list | tuple):
        for number, part in enumerate(tree):
            yield from _named_leaves(f"{name}[{number}]" if name else f"output {number}", part)
    else:
        yield name, tree


def _parts(name: str, edge: Edge, value: Any, boxes: str | None) -> list[Part]:
    """Several, where an external source gives structured samples."""
    known = _undoing(edge), boxes or _box_form(edge), _colours(edge)
    return [Part(path, stored(batch), *known) for path, batch in _named_leaves(name, value)]


def _first_batch(pipeline: Pipeline, edges: Sequence[Edge]) -> Sequence[Any]:
    """The same nodes draw the same numbers, so this is the batch that the pipeline would give."""
    inner = internals(pipeline)
    inner.use_graph(Graph(tuple(Output(edge, "cpu") for edge in edges), inner.graph.sinks))
    inner.configuration.expected_outputs.clear()
    try:
        return pipeline.run()
    except StopIteration:
        raise click.ClickException("the pipeline's source gave no batch") from None


def _step_tile(edge: Edge, value: Any) -> Tile:
    part, *_ = _parts("", edge, value, None)
    sample = part.batch.sample(0)
    shape = f"{sample.dtype} {' x '.join(map(str, sample.shape))} {part.batch.layout}"
    return Tile(sample_tile([part], 0).picture, [edge.node.title, shape])


def _sections(pipeline: Pipeline, count: int, boxes: str | None, shows_steps: bool) -> list[Section]:
    outputs = [(name, each.edge) for name, each in _named_leaves("", internals(pipeline).graph.outputs)]
    steps = [edge for edge in _lineage(outputs[0][1]) if shows_steps and not edge.node.branch][::-1]
    values = _first_batch(pipeline, [*(edge for _, edge in outputs), *steps])
    parts = [
        part for output, value in zip(outputs, values, strict=False) for part in _parts(*output, value, boxes)
    ]
    size = len(parts[0].batch)
    tiles = [sample_tile(parts, index) for index in range(min(size, count))]
    sections = [Section(f"{len(tiles)} of the {size} samples of the first batch", tiles)]
    if steps and size:
        stages = list(map(_step_tile, steps, values[len(outputs) :]))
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
    if not output.parent.is_dir():
        raise click.UsageError(f"there is no folder {str(output.parent)!r} for the output")
    with users_errors():
        pipeline = load_pipeline(target, keywords)
        sections = _sections(pipeline, samples, boxes, steps)
        pipeline.close()
        if suffix == ".png":
            as_picture(sections).save(output, "PNG")
        else:
            output.write_text(as_page(target, sections), "utf-8")
    click.echo(f"Wrote {output}")
