"""The records that the stages of the decoder share."""

from llvmlite import ir

from feedline._codecs.jpeg.markers import SLOTS
from feedline._kernels.memory import I64
from feedline._kernels.records import Record
from feedline._kernels.vectors import Value, builder, has_feature, int64, load, store

# What a job's output is. `OWN` is grey or RGB, as the file has it.
RGB, BGR, GREY, OWN = range(4)


class Job(Record):
    """One file, and the part of it that is wanted."""

    data: int
    size: int

    # From the header. The rest of these hold only if the file is `usable`.
    usable: int
    is_progressive: int
    height: int
    width: int
    orientation: int
    components: int
    is_rgb: int  # or in another colour space than YCbCr, by Adobe's marker
    luma_across: int  # blocks in an MCU
    luma_down: int
    blocks: int  # in an MCU, with chroma
    mcus_across: int
    mcus_down: int
    mcus: int
    interval: int  # MCUs from one restart to the next; all of them if there is none
    frame: int  # this, the scan and the tables are addresses
    scan: int
    quantisers: int = 3  # per component
    dc_tables: int = 3
    ac_tables: int = 3
    slots: int = SLOTS

    # The request. The window is in pixels of the upright image, after shrinking by 2**shrink.
    output: int
    shrink: int
    start: int = 3
    shape: int = 3

    # The layout. From here on rows and columns are the stored ones, and offsets count from the workspace.
    top: int
    left: int
    bottom: int
    right: int
    first_row: int  # these four are the MCUs under the window
    first_column: int
    end_row: int
    end_column: int
    luma_size: int  # pixels along a block
    chroma_size: int
    stretch_across: int  # 1 where chroma has half the resolution, else 0
    stretch_down: int
    pitch: int
    chroma_pitch: int
    plane_size: int
    origin: int  # of the output
    strides: int = 3
    segments: int  # offsets of the regions that follow the stream, in order
    lists: int
    masks: int
    coefficients: int
    checkpoints: int
    entry: int
    sums: int
    planes: int
    chroma: int
    need: int  # bytes of workspace
    chroma_planes: int = 2
    list_size: int

    # Found while decoding.
    bits: int  # of the stream
    scans: int
    places: int  # that have a checkpoint for each scan: MCUs, or rows of them if it is progressive
    step: int  # places from one checkpoint to the next
    key: int = 2


class Stages(Record):
    """Addresses of kernels and constants. Calling by address lets each be compiled just once."""

    unstuff: int
    prepare: int
    survey: int
    decode_blocks: int
    read_scans: int
    decode_rows: int
    decode_dc: int
    decode_ac: int
    refine_ac: int
    to_rgb: int
    digest: int
    find: int
    add: int
    transforms: int = 9  # by pixels along a block
    states: int = 7  # by blocks in an MCU
    positions: int
    by_mask: int


def vector_bytes() -> int:
    """The width of the CPU's widest vectors of 16-bit lanes."""
    return 64 if has_feature("avx512bw") else 32 if has_feature("avx2") else 16


def call_kernel(kernel: Value, *arguments: Value) -> Value:
    codes = [each.code for each in arguments]
    function = builder().inttoptr(kernel.code, ir.FunctionType(I64, [I64] * len(codes)).as_pointer())
    return Value(builder().call(function, codes), int64)


def element(array: Value, index: Value | int) -> Value:
    return load(array + 8 * index, int64)


def set_elements(array: Value, *values: Value | int) -> None:
    for index, value in enumerate(values):
        store(array + 8 * index, array.like(value))
