"""The layouts that operators on images and volumes take."""

from feedline._core.batch import Batch

IMAGES = ("HWC", "CHW", "HW", "FHWC", "FCHW", "CFHW")
VOLUMES = ("DHWC", "CDHW", "DHW", "FDHWC", "FCDHW", "CFDHW")
SEQUENCES_FIRST = IMAGES + VOLUMES
VOLUMES_FIRST = IMAGES[:3] + VOLUMES + IMAGES[3:]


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
