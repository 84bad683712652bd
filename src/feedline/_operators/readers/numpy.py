from typing import Literal

from feedline._operators.geometry.windows import Numbers
from feedline._operators.readers.array_listing import choose_files
from feedline._operators.readers.npy_table import NpyFiles, Region
from feedline._schema.arguments import Column
from feedline._schema.operator import reader


@reader("readers.numpy", hints=("register_buffers", "use_o_direct"))
def numpy(
    *,
    file_root: str | None = None,
    file_filter: str = "*.npy",
    file_list: str | None = None,
    files: tuple[str, ...] | None = None,
    roi_start: Column[tuple[int, ...]] | None = None,
    rel_roi_start: Column[tuple[float, ...]] | None = None,
    roi_end: Column[tuple[int, ...]] | None = None,
    rel_roi_end: Column[tuple[float, ...]] | None = None,
    roi_shape: Column[tuple[int, ...]] | None = None,
    rel_roi_shape: Column[tuple[float, ...]] | None = None,
    roi_axes: tuple[int, ...] = (),
    out_of_bounds_policy: Literal["error", "pad", "trim_to_shape"] = "error",
    fill_value: float = 0.0,
    cache_header_information: bool = False,
) -> NpyFiles:
    """Reads `.npy` files, or a region of each. Only what a region or a later crop needs is read.

    Args:
        file_root: A folder whose files, and those one level below, are read. Relative paths start here.
        file_filter: A glob pattern that chooses among them.
        file_list: A text file with a path on each line.
        files: A list of paths.
        roi_start: The region's first element. The default is 0.
        rel_roi_start: The same as a share of the extent.
        roi_end: One past its last element. The default is the extent.
        rel_roi_end: The same as a share of the extent.
        roi_shape: Its number of elements.
        rel_roi_shape: The same as a share of the extent.
        roi_axes: The axes that these refer to. The default is all.
        out_of_bounds_policy: What to do where the region reaches outside the array.
        fill_value: What "pad" puts there.
        cache_header_information: Reads each file's header only once, as is always done for URLs.
    """
    starts = {"roi_start": roi_start, "rel_roi_start": rel_roi_start}
    ends = {
        "roi_end": roi_end,
        "rel_roi_end": rel_roi_end,
        "roi_shape": roi_shape,
        "rel_roi_shape": rel_roi_shape,
    }
    bounds: dict[str, Numbers] = {}
    for choices in (starts, ends):
        if len(given := {name: value for name, value in choices.items() if value is not None}) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")
        bounds |= given
    region = Region(bounds, roi_axes, out_of_bounds_policy, fill_value)
    return NpyFiles(choose_files(file_root, file_list, files, file_filter), region, cache_header_information)
