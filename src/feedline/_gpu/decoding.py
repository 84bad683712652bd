"""Shares a batch of JPEG files between a GPU's decoding engines and our own decoder.

The engines make pictures out of damaged files without a word. So they get only files in which the CPU has
found no flaw, which costs little once a file is in the seek index, and every error is the CPU path's.
"""

import warnings

import numpy as np
import simplejpeg

from feedline._core.batch import Strided
from feedline._core.enums import DALIImageType
from feedline._core.memory import address_of
from feedline._gpu import nvimgcodec
from feedline._gpu.card import Card
from feedline._gpu.transfer import Transfer, packed_at
from feedline._operators.decoders.decoding import Decoded

_ORDERS = {DALIImageType.RGB: nvimgcodec.RGB, DALIImageType.BGR: nvimgcodec.BGR}
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread any share evenly, over every rank's samples too
_TRIAL_SIZE, _MARGIN = 256, 2


class _Engines:
    """A pipeline's decoder. Without nvImageCodec, or on a GPU without engines, there is none."""

    def __init__(self, card: Card) -> None:
        self.decoder: nvimgcodec.Decoder | None = None
        try:
            decoder = nvimgcodec.Decoder(card.index)
        except nvimgcodec.CodecError as error:
            warnings.warn(f"images are decoded on the CPU alone, since {error}", stacklevel=1)
            return
        if _decodes_anything(decoder, card):
            self.decoder = decoder
        else:
            decoder.close()

    def close(self) -> None:
        if self.decoder:
            self.decoder.close()


def _decodes_anything(decoder: nvimgcodec.Decoder, card: Card) -> bool:
    pixels = np.zeros((_TRIAL_SIZE, _TRIAL_SIZE, 3), np.uint8)
    file, target = np.frombuffer(simplejpeg.encode_jpeg(pixels), np.uint8), card.allocate(pixels.nbytes)
    files, sizes, targets = np.array([[address_of(file)], [len(file)], [target.data_ptr()]])
    window = np.array([[0, 0]]), np.array([pixels.shape[:2]])
    return bool(decoder.decode(files, sizes, *window, targets, nvimgcodec.RGB, card.stream)[0])


def has_hardware_share(batch: Decoded) -> bool:
    request = batch.request
    return request.hardware_share > 0 and request.output_type in _ORDERS and batch.shrink is None


def place(batch: Decoded, transfer: Transfer) -> Strided:
    """Starts the engines on their share at once, and stages the rest."""
    shared = batch.request.context.shared
    decoder = shared.resource(_Engines, lambda: _Engines(transfer.card)).decoder
    if not decoder or not len(chosen := _share(batch)):
        return transfer.stage(batch)
    tape = transfer.engine.tape(len(chosen), urgent=True)
    tape.operator, is_flawless = batch.operator, batch.take(chosen).check(tape)
    transfer.engine.workers.run(tape)
    if not len(chosen := chosen[is_flawless]):
        return transfer.stage(batch)

    part, order = batch.take(chosen), _ORDERS[batch.request.output_type]
    wider, files = _with_margin(part), part.jobs
    pixels, windows = transfer.buffer(wider), (wider.starts[:, :2], wider.shapes[:, :2])
    transfer.keep(batch.request.encoded)
    is_done = decoder.decode(
        files["data"], files["size"], *windows, pixels.addresses, order, transfer.card.stream
    )
    shared.count("jpeg_gpu", int(is_done.sum()))
    placed, wanted = packed_at(0, batch)[0], pixels.crop(part.starts - wider.starts, part.shapes)
    placed.addresses[chosen], placed.strides[chosen] = wanted.addresses, wanted.strides
    if len(rest := np.delete(np.arange(len(batch)), chosen[is_done])):
        with transfer.among(rest):
            staged = transfer.stage(batch.take(rest))
        placed.addresses[rest], placed.strides[rest] = staged.addresses, staged.strides
    return placed


def _with_margin(batch: Decoded) -> Decoded:
    """nvJPEG before 13.2 may get the colours of a window's outermost pixels wrong. This has all channels too."""
    starts = np.maximum(batch.starts - _MARGIN, 0) & -2
    ends = np.minimum(batch.starts + batch.shapes + _MARGIN + 1 & -2, batch.jobs["shape"])
    return Decoded(batch.request, batch.jobs, starts, ends - starts)


def _share(batch: Decoded) -> np.ndarray:
    """The two decoders round differently, so the choice depends on a sample's ticket and bytes alone."""
    jobs, ordinals = batch.jobs, batch.request.context.tickets.ordinals
    is_due = ordinals % (1 << 20) * _GOLDEN % 1 < batch.request.hardware_share
    is_plain = (jobs["usable"] != 0) & (jobs["is_progressive"] == 0) & (jobs["orientation"] == 1)
    return np.flatnonzero(is_due & is_plain & batch.shapes.all(axis=1))
