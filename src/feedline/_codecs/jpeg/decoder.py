"""The decoder as a whole: planning for a batch of files, and the kernel that decodes one."""

import numpy as np

from feedline._codecs.jpeg import index
from feedline._codecs.jpeg.blocks import decode_blocks
from feedline._codecs.jpeg.colour import to_rgb
from feedline._codecs.jpeg.header import read_header
from feedline._codecs.jpeg.huffman import prepare, state_fields
from feedline._codecs.jpeg.idct import POSITIONS, TRANSFORMS
from feedline._codecs.jpeg.index import CHECKPOINTS, FOUND, MISSING, NO_PLACE, Store
from feedline._codecs.jpeg.job import GREY, Job, Stages
from feedline._codecs.jpeg.layout import lay_out
from feedline._codecs.jpeg.planes import widen_quantisers
from feedline._codecs.jpeg.progressive.entropy import BY_MASK, decode_ac, decode_dc, refine_ac
from feedline._codecs.jpeg.progressive.rows import decode_rows
from feedline._codecs.jpeg.progressive.scans import read_scans
from feedline._codecs.jpeg.stream import unstuff
from feedline._codecs.jpeg.survey import survey
from feedline._core.memory import address_of
from feedline._core.once import once
from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import atomic_add, call

JOB_SIZE = Job.dtype.itemsize
_INDEXED, _UNINDEXED = Store.offset("indexed"), Store.offset("unindexed")


@Kernel
def _for_each(kernel: int, jobs: int, count: int, first: int, second: int, third: int) -> int:
    for job in range(jobs, jobs + count * JOB_SIZE, JOB_SIZE):
        call(kernel, (job, first, second, third))
    return 0


def read_headers(
    addresses: np.ndarray, sizes: np.ndarray, max_pixels: int, output: int, upright: bool
) -> np.ndarray:
    """A job for each file. Those that are `usable` ask for the whole image, and have its `shape`."""
    jobs = Job.zeros(len(sizes))
    jobs["data"], jobs["size"] = addresses, sizes
    _for_each(read_header.address, address_of(jobs), len(jobs), min(max_pixels, 1 << 62), output, upright)
    return jobs


def lay_out_all(jobs: np.ndarray) -> int:
    """Sets each job's `origin` and `strides` from its window, and returns the size of a workspace."""
    _for_each(lay_out.address, address_of(jobs), len(jobs), 0, 0, 0)
    return int(jobs["need"].max())


def stages(jobs: np.ndarray, block_sizes: tuple[int, ...] = (8,)) -> int:
    """Compiles what it takes to make blocks of these sizes of the jobs. With none, files can only be checked."""
    return address_of(_stages(block_sizes, bool(np.count_nonzero(jobs["is_progressive"]))))


@once
def _stages(block_sizes: tuple[int, ...], has_progressive: bool) -> np.ndarray:
    table = Stages.zeros(1)
    kernels = [unstuff, prepare, survey] + [index.digest, index.find, index.add] * index.IS_AVAILABLE
    kernels += [read_scans, decode_rows, decode_dc, decode_ac, refine_ac] * has_progressive
    for kernel in kernels + [decode_blocks, to_rgb] * bool(block_sizes):
        table[kernel.function.__name__] = kernel.address
    for size in block_sizes:
        table["transforms"][0, size] = TRANSFORMS[size].address
    for blocks in (1, 3, 4, 6):
        table["states"][0, blocks] = address_of(state_fields(blocks))
    table["positions"], table["by_mask"] = address_of(POSITIONS), address_of(BY_MASK)
    return table


@Kernel
def decode(address: int, work: Address, table: int, store: int) -> int:
    """Leaves the window at the job's `origin` in `work` and returns 0, or declines and returns 1."""
    job, stage = Job(address), Stages(table)
    prepare_scans = stage.read_scans if job.is_progressive else stage.prepare
    if not job.usable or not call(prepare_scans, (address, work, table)):
        return 1
    outcome = call(stage.find, (address, work, table, store)) if Store(store).base else NO_PLACE
    checkpoints = work + job.entry + CHECKPOINTS if outcome == FOUND else 0
    has_window = job.bottom > job.top and job.right > job.left
    widen_quantisers(address, work, table)
    if job.is_progressive:
        if not call(stage.decode_rows, (address, work, table, checkpoints)):
            return 1
    else:
        if not checkpoints and not call(stage.survey, (address, work)):
            return 1
        checkpoints = checkpoints or work + job.checkpoints
        if has_window and not call(stage.decode_blocks, (address, work, table, checkpoints)):
            return 1
    if outcome == MISSING:
        call(stage.add, (address, work, table, store))
    if has_window and job.components == 3 and job.output != GREY:
        call(stage.to_rgb, (address, work))
    atomic_add(store + (_INDEXED if outcome == FOUND else _UNINDEXED), 1)
    return 0
