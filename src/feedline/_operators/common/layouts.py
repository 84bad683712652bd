"""The layouts that operators on images and volumes take."""

from functools import lru_cache

from feedline._core.batch import Batch

IMAGES = ("HWC", "CHW", "HW", "FHWC", "FCHW", "CFHW")
VOLUMES = ("DHWC", "CDHW", "DHW", "FDHWC", "FCDHW", "CFDHW")
SEQUENCES_FIRST = IMAGES + VOLUMES
VOLUMES_FIRST = IMAGES[:3] + VOLUMES + IMAGES[3:]
ANY_WITH_ROWS = (*SEQUENCES_FIRST, "FHW")


def laid_out(batch: Batch, allowed: tuple[str, ...]) -> Batch:
    """The batch with an allowed layout. One that has none gets the first that fits its rank."""
    if batch.layout in allowed:
        return batch
    if not batch.layout:
        for layout in allowed:
            if len(layout) == batch.ndim:
                return batch.with_layout(layout)
    found = f"the layout {batch.layout!r}" if batch.layout else f"{batch.ndim} axes"
    raise ValueError(
        f"the input has {found}, but must be one of {', '.join(allowed)}. "
        "Use fn.reshape(layout=...) to name its axes, or fn.transpose to reorder them."
    )


def spatial_axes(data: Batch) -> slice:
    """All axes but frames, which come before them, and channels, which come before or last."""
    return _spatial_axes(data.layout, data.ndim)


@lru_cache(maxsize=256)
def _spatial_axes(layout: str, ndim: int) -> slice:
    first = len(layout) - len(layout.lstrip("FC"))
    axes = slice(first, ndim - layout[first:].endswith("C"))
    if set(layout[axes]) & {"F", "C"} or layout.count("C") > 1 or layout.count("F") > 1:
        raise ValueError(
            f"frames must come before the spatial axes, and channels before them or last, unlike in {layout!r}"
        )
    if not 1 <= axes.stop - axes.start <= 3:
        raise ValueError(
            f"the input must have 1 to 3 axes besides frames and channels, not {axes.stop - axes.start}. "
            "Use fn.reshape(layout=...) to name its axes."
        )
    return axes
