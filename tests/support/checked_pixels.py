"""Runs random chains of pixel operators in the bounds-checked build."""

import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.enums import DALIImageType, DALIInterpType
from feedline._core.memory import SLACK, address_of, allocate
from feedline._core.settings import Settings
from feedline._kernels.borders import BORDERS
from feedline._kernels.bounds import watching
from feedline._kernels.resize_filters import TABLES
from feedline._operators.colour import adjustments, clahe, debayer, erasing, spaces, tables
from feedline._operators.filters import linear, ranks
from feedline._operators.geometry.crop import crop_mirror_normalize
from feedline._operators.warps import affine, distortions, pasting
from feedline._schema.context import Context
from feedline._tape.convert import convert
from feedline._tape.deferred import write
from feedline._tape.engine import Engine
from feedline._tape.pad import extend, pad
from feedline._tape.resize import resize
from feedline._tape.tape import Tape
from tests.support.batches import noise


class SeparateTape(Tape):
    """Each piece of scratch memory is an allocation of its own, so that overruns cannot hide."""

    def __init__(self, count):
        super().__init__(count, 1)
        self.ranges = []

    def scratch(self, size):
        buffer = allocate(int(size))
        self.keep(buffer)
        self.ranges.append((address_of(buffer), int(size) + SLACK // 2))  # a short row's reads may run on
        return address_of(buffer)

    def table(self, array):
        has_slack = array.base is not None and array.base.nbytes >= array.nbytes + 2 * SLACK
        self.ranges.append((address_of(array), array.nbytes + has_slack * SLACK // 2))
        return super().table(array)

    def keep(self, thing):
        """Filters, and the maps of warps, are handed over by their owners."""
        super().keep(thing)
        for each in thing if isinstance(thing, list) else [thing]:
            if isinstance(each, Stored) and each.dtype == np.float32:
                self.ranges += [
                    (address_of(x), x.nbytes + each.has_slack * SLACK // 2) for x in each.samples()
                ]
            elif isinstance(each, np.ndarray) and each.dtype == np.float32:
                self.table(each)


def stack():
    """Where kernels put the short last block of a run."""
    (line,) = (line for line in Path("/proc/self/maps").read_text().splitlines() if line.endswith("[stack]"))
    end = int(line.split()[0].split("-")[1], 16)
    return end - (8 << 20), 8 << 20


def random_chain(rng):
    spatial, channels = rng.choice([2, 2, 2, 3]), rng.choice([1, 3, 5])
    sides = [1, 2, 7, 15, 16, 17, 31, 32, 33, 64, 300][: 11 if spatial == 2 else 8]
    axis, dtype = rng.integers(2), rng.choice(["uint8", "uint8", "float32"])
    shapes = np.insert(rng.choice(sides, (2, spatial)), 0 if axis else spatial, channels, axis=1)
    samples = [noise(shape, dtype) for shape in shapes]
    batch = Ragged(samples, "C" * axis + "DHW"[-spatial:] + "C" * (1 - axis))
    region = tuple(rng.uniform(-100, 400, (2, 2, spatial))) if rng.random() < 0.5 else None
    filters = rng.integers(0, 6, (2, 2, 1))
    batch = resize(
        batch, axis, rng.choice(sides, (2, spatial)), region, *filters, rng.random() < 0.8, batch.dtype
    )
    if rng.random() < 0.5:
        starts = rng.integers(-3, batch.shapes)
        window = starts, rng.integers(0, batch.shapes - starts + 3)
        batch = pad(batch, *window) if rng.random() < 0.5 else extend(batch, *window, rng.choice(BORDERS))
    return samples, convert(batch, dtype=np.float32, scale=2, flips=rng.random(shapes.shape) < 0.5)


def operations(rng, engine):
    """Each takes two RGB images, with arguments that may be far from sensible."""
    context = SimpleNamespace(
        settings=Settings(), engine=engine, uniform=lambda width: rng.random((2, width))
    )
    context.store = partial(Context.store, context)

    def wild(*shape):
        values = rng.normal(0, rng.choice([0.5, 3, 300, 1e12]), shape)
        return np.where(rng.random(shape) < 0.03, rng.choice([np.nan, np.inf, -np.inf]), values).astype("f")

    def whole(least, most, *shape):
        return rng.integers(least, most + 1, shape) if shape else int(rng.integers(least, most + 1))

    def grey(images):
        return spaces.color_space_conversion(
            images, image_type=DALIImageType.RGB, output_type=DALIImageType.GRAY
        )

    def even(images):
        return images.crop(0 * images.shapes, images.shapes & (-2, -2, -1))

    def remap(images):
        maps = Ragged([wild(*whole(1, 40, 2)) for _ in range(2)], "HW")
        return distortions.remap(context, images, maps, maps, interp=kind)

    def extreme(images):
        sizes = whole(1, 90, 2, 2)
        return ranks.erode(images, mask_size=sizes, anchor=rng.integers(sizes), border_mode=border)

    def correlate(images):
        filters = Ragged([wild(*whole(1, 18, 2)) for _ in range(2)])
        return linear.filter(images, filters, anchor=rng.integers(filters.shapes), border=border)

    kind, size = DALIInterpType(whole(0, 1)), whole(1, 300, 2, 2).astype(float)
    border = str(rng.choice(["constant", "replicate", "reflect", "reflect_101", "wrap"]))
    warp = {"interp_type": kind, "size": size, "fill_value": [None, 9.0][whole(0, 1)]}
    tiles = {"tiles_x": whole(1, 40), "tiles_y": whole(1, 40), "bins": 2 ** whole(1, 9)}
    return [
        lambda x: affine.warp_affine(context, x, Dense(wild(2, 2, 3)), **warp),
        lambda x: affine.rotate(context, x, angle=(rng.uniform(-180, 180),), **warp),
        lambda x: affine.rotate(context, grey(x), angle=(rng.uniform(-9, 9),), **warp),
        lambda x: distortions.warp_perspective(
            context, x, Dense(wild(2, 3, 3)), size=size, border_mode=border
        ),
        lambda x: distortions.water(context, x, ampl_x=40.0, interp_type=kind),
        remap,
        extreme,
        correlate,
        lambda x: ranks.median_blur(x, window_size=2 * whole(0, 4, 2, 2) + 1),
        lambda x: linear.gaussian_blur(x, window_size=2 * whole(0, 70, 2, 2) + 1),
        lambda x: linear.laplacian(x.with_layout("DHW"), window_size=2 * whole(1, 15, 2, 3) + 1),
        lambda x: adjustments.color_twist(x, hue=wild(2)),
        lambda x: tables.lookup_table(x, keys=(3,), values=(1.0,), dtype=x.dtype),
        lambda x: tables.equalize([x, grey(x)][whole(0, 1)]),
        lambda x: clahe.clahe(x, **tiles, clip_limit=rng.uniform(0, 9), luma_only=bool(whole(0, 1))),
        lambda x: debayer.debayer(even(grey(x)), blue_position=whole(0, 1, 2, 2), algorithm="default_npp"),
        lambda x: erasing.erase(
            x, anchor=wild(2, 6), shape=wild(2, 6), axes=(0, 1, 2), fill_value=(1.0, 2, 3)
        ),
        lambda x: erasing.grid_mask(x, tile=whole(1, 9), angle=wild(2)),
        lambda x: crop_mirror_normalize(context, x, mirror=whole(0, 1, 2), mean=(1.0, 2.0, 3.0)),
        lambda x: pasting.multi_paste(context, x, shapes_rel=tuple(rng.random(2)), output_size=(300, 300)),
    ]


def random_operation(rng, number, engine):
    sides = rng.choice([1, 2, 3, 7, 16, 17, 31, 32, 33, 64, 65, 257], (2, 2))
    samples, choices = [noise((*each, 3)) for each in sides], operations(rng, engine)
    with np.errstate(all="ignore"):
        return samples, choices[number % len(choices)](Ragged(samples, "HWC"))


def check(samples, batch, engine=None):
    results, tape = [np.empty(shape, batch.dtype) for shape in batch.shapes], SeparateTape(2)
    write(batch, tape, Ragged(results).strided())
    tape.ranges += [(address_of(array), array.nbytes) for array in (*samples, *results, TABLES)]
    for thread in engine.workers.stop() if engine else ():
        thread.join()  # a worker on its way to sleep would be watched too
    with watching([*tape.ranges, stack()]):
        for sample in range(2):
            for step in tape.steps:
                assert step.kernel(*step.rows[sample].tolist()) == 0


def main(count):
    for seed in range(count):
        rng, engine = np.random.default_rng(seed), Engine(1)
        try:
            check(*random_chain(rng))
            check(*random_operation(rng, seed, engine), engine)
        except IndexError as error:
            error.add_note(f"with the seed {seed}")
            raise


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 250)
