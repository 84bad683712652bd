"""Contact sheets, as one picture or as HTML."""

import base64
import html
import io
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from feedline._core.batch import Stored
from feedline._pictures.samples import SIDE
from feedline._pictures.tiles import Part, Tile, sample_tile

_GAP, _LINE, _TITLE = 10, 15, 30  # pixels
_WIDTH = 6 * (SIDE + _GAP) + _GAP
_IN_A_NOTEBOOK = 16  # samples
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title></head>
<body style="font-family: system-ui, sans-serif; color-scheme: light dark">{body}</body></html>
"""


class Section(NamedTuple):
    title: str
    tiles: Sequence[Tile]


def _printable(text: str) -> str:
    """File names may hold control characters, and bytes that are no UTF-8."""
    return "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text)


def _text(text: str) -> str:
    return html.escape(_printable(text))


def _figure(tile: Tile) -> str:
    image, width = "", SIDE
    if tile.picture:
        tile.picture.save(stream := io.BytesIO(), "PNG")
        data, width = base64.b64encode(stream.getvalue()).decode(), max(tile.picture.width, SIDE)
        image = f'<img alt="" style="max-width: 100%" src="data:image/png;base64,{data}">'
    return (
        f'<figure style="margin: 0; width: {width}px; max-width: 100%">{image}'
        f'<figcaption style="font-size: 12px; overflow-wrap: anywhere">{"<br>".join(map(_text, tile.caption))}'
        "</figcaption></figure>"
    )


def _fragment(sections: Sequence[Section]) -> str:
    return "\n".join(
        f'<h3>{_text(section.title)}</h3><div style="display: flex; flex-wrap: wrap; gap: {_GAP}px">'
        f"{''.join(map(_figure, section.tiles))}</div>"
        for section in sections
    )


def as_page(title: str, sections: Sequence[Section]) -> str:
    """It needs no other file."""
    return _PAGE.format(title=_text(title), body=_fragment(sections))


def in_notebook(title: str, batch: Stored) -> str:
    tiles = [sample_tile([Part("", batch)], index) for index in range(min(len(batch), _IN_A_NOTEBOOK))]
    return _fragment([Section(title, tiles)])


def as_picture(sections: Sequence[Section]) -> Image.Image:
    def width(tile: Tile) -> int:
        return max(tile.picture.width if tile.picture else 0, SIDE)

    whole = max([_WIDTH, *(width(tile) + 2 * _GAP for section in sections for tile in section.tiles)])
    titles, places, top = [], [], _GAP
    for section in sections:
        titles.append((section.title, top))
        left, top = _GAP, top + _TITLE
        bottom = top
        for tile in section.tiles:
            if left + width(tile) + _GAP > whole:
                left, top = _GAP, bottom
            below = top + (tile.picture.height if tile.picture else 0) + 2
            places.append((tile, left, top, below))
            left, bottom = left + width(tile) + _GAP, max(bottom, below + _LINE * len(tile.caption) + _GAP)
        top = bottom
    sheet = Image.new("RGB", (whole, top), "white")
    pen, small = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for title, top in titles:
        pen.text((_GAP, top), _printable(title), "black", ImageFont.load_default(18))
    for tile, left, top, below in places:
        if tile.picture:
            sheet.paste(tile.picture, (left, top))
        for number, line in enumerate(_printable(each)[-200:] for each in tile.caption):
            while small.getlength(line) > width(tile):  # the end of a path says most
                line = "…" + line[2:]
            pen.text((left, below + number * _LINE), line, "black", small)
    return sheet
