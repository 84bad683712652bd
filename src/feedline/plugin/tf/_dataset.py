"""A pipeline as a `tf.data.Dataset`."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from feedline._pipeline.pipeline import Pipeline
from feedline._trace.scope import warn
from feedline.plugin.tf._batches import resumable, streamed
from feedline.plugin.tf._inputs import connect
from feedline.plugin.tf._outputs import Promise, as_shape, promises
from feedline.plugin.tf._recipe import Recipe


def _renamed(name: str, new: Any, old: Any) -> Any:
    if old is None:
        return new
    if new is not None:
        raise ValueError(f"{name} is the old name of output_{name}; give only the latter")
    warn(f"DALIDataset: the argument {name} is deprecated; write output_{name}", DeprecationWarning)
    if not isinstance(old, list):
        return old
    return tuple(old) if len(old) > 1 else old[0]


def _outputs(recipe: Recipe, dtypes: Any, shapes: Any) -> tuple[Any, list[Promise]]:
    """The structure of an element, which has each output's number as a leaf, and the outputs."""
    count = len(recipe.edges)
    if dtypes is None and recipe.names:
        dtypes = dict.fromkeys(recipe.names)
    if isinstance(dtypes, dict):
        if set(dtypes) != set(recipe.names or ()):
            raise ValueError(
                f"output_dtypes has the keys {list(dtypes)}, but the outputs' names are {recipe.names}"
            )
        names = recipe.names or []
        structure: Any = {name: number for number, name in enumerate(names)}
        dtypes, shapes = [dtypes[name] for name in names], [(shapes or {}).get(name) for name in names]
    elif isinstance(dtypes, tf.DType):
        structure, dtypes, shapes = 0, [dtypes], [shapes]
    elif dtypes is None or (isinstance(dtypes, tuple) and all(isinstance(each, tf.DType) for each in dtypes)):
        structure = tuple(range(count))
    else:
        raise TypeError(
            f"output_dtypes must be a tf.DType, or a tuple with one per output, not {dtypes!r:.200}"
        )
    if not isinstance(shapes, tuple | list | None):
        raise TypeError(f"output_shapes must be a tuple with a shape per output, not {shapes!r:.200}")
    return structure, promises(recipe, dtypes or (), [as_shape(shape) for shape in shapes or ()])


class DALIDatasetWithInputs(tf.data.Dataset):
    """As `DALIDataset`, for a pipeline with external sources. It ends when one of them does.

    `input_datasets` has a data set of samples, or an `Input`, for the name of each one without a `source`.
    """

    __module__ = "feedline.plugin.tf.experimental"
    _takes_inputs = True

    def __init__(
        self,
        pipeline: Pipeline,
        output_dtypes: Any = None,
        output_shapes: Any = None,
        fail_on_device_mismatch: bool = True,
        *,
        input_datasets: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        num_threads: int | None = None,
        device_id: int | None = 0,
        exec_separated: bool = False,
        exec_dynamic: bool = False,
        prefetch_queue_depth: int = 2,
        cpu_prefetch_queue_depth: int = 2,
        gpu_prefetch_queue_depth: int = 2,
        dtypes: Any = None,
        shapes: Any = None,
    ) -> None:
        depth = (
            max(cpu_prefetch_queue_depth, gpu_prefetch_queue_depth)
            if exec_separated
            else prefetch_queue_depth
        )
        recipe = Recipe(pipeline, batch_size=batch_size, num_threads=num_threads, prefetch_queue_depth=depth)
        if not self._takes_inputs and (recipe.feeds or input_datasets is not None):
            raise (ValueError if input_datasets is None else TypeError)(
                "DALIDataset takes no external sources or input_datasets; use experimental.DALIDatasetWithInputs"
            )
        inputs = connect({} if input_datasets is None else input_datasets, recipe.feeds, recipe.batch_size)
        structure, outputs = _outputs(
            recipe, _renamed("dtypes", output_dtypes, dtypes), _renamed("shapes", output_shapes, shapes)
        )

        def arrange(*tensors: Any) -> Any:
            return tf.nest.map_structure(tensors.__getitem__, structure)

        with tf.device("/device:CPU:0"):
            if not recipe.options["enable_checkpointing"]:
                dataset = streamed(recipe, outputs, inputs)
            elif recipe.feeds:
                raise ValueError(
                    "TensorFlow cannot checkpoint external sources; leave out enable_checkpointing"
                )
            else:
                dataset = resumable(recipe, outputs)
            dataset = dataset.map(arrange)
            if inputs:  # a batch is fed only when it is asked for
                dataset = dataset.prefetch(depth)
            if not recipe.feeds:
                dataset = dataset.apply(tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY))
            options = tf.data.Options()  # readers do the sharding
            options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
            self._dataset = dataset.with_options(options)
        super().__init__(self._dataset._variant_tensor)

    def _inputs(self) -> list[Any]:
        return [self._dataset]

    @property
    def element_spec(self) -> Any:
        return self._dataset.element_spec


class DALIDataset(DALIDatasetWithInputs):
    """The endless batches of a pipeline. Each iterator runs a copy of it from the start.

    An element is a tuple with a tensor per output, or one tensor if `output_dtypes` is a single type, or a dict
    if the outputs are named. Whatever `output_dtypes` and `output_shapes` leave open is inferred, and axes of
    length 1 are dropped to fit the shapes. `batch_size` and `num_threads` override the pipeline's own.
    """

    __module__ = "feedline.plugin.tf"
    _takes_inputs = False
