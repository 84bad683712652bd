from typing import Any, Literal

from feedline._schema.operator import Kind, operator


@operator(
    "external_source",
    outputs=lambda arguments: arguments["num_outputs"] or 1,
    hints=("use_copy_kernel", "bytes_per_sample_hint"),
    kind=Kind.FEED,
)
def external_source(
    *,
    source: Any = None,
    num_outputs: int | None = None,
    cycle: Literal["no", "quiet", "raise"] = "no",
    layout: Any = None,
    dtype: Any = None,
    ndim: Any = None,
    batch: bool = True,
    batch_info: bool = False,
    parallel: bool = False,
    prefetch_queue_depth: int | None = None,
    no_copy: bool = False,
    blocking: bool = False,
    repeat_last: bool = False,
    cuda_stream: Any = None,
) -> None:
    """Brings your own data into the graph, from `source` or from `Pipeline.feed_input`.

    `source` is a callable, an iterable or a generator function. It gives a batch at a time, or with
    `batch=False` a sample, and with `num_outputs` a tuple of that many. A callable with a parameter gets the
    iteration, a `BatchInfo` (`batch_info=True`) or a `SampleInfo` (`batch=False`). `StopIteration` ends the
    epoch; `cycle="quiet"` starts an iterable again instead, and `cycle="raise"` does both.

    `layout` names the samples' axes, and `dtype` and `ndim` are checked. Each may be a list with an entry
    per output. Data is copied unless `no_copy` is set. `parallel` runs the source in the pipeline's
    `py_num_workers` processes, `prefetch_queue_depth` batches ahead. Data is read once
    the work queued on `cuda_stream` is done.

    Where nothing was fed, a `blocking` node waits for another thread to do so, and one with `repeat_last`
    gives its last batch again.
    """
