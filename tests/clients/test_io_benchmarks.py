import numpy as np
import pytest

from feedline import Pipeline, fn, tfrecord, types
from tests.support.pipelines import arrays, ints
from tests.support.records import example, write_tfrecord


class Items:
    def __call__(self, info):
        if info.iteration >= 3:
            raise StopIteration
        return np.full((4, 4), info.idx_in_epoch, np.uint8), np.uint8([info.epoch_idx])


def test_a_parallel_source_driven_by_schedule_run():
    pipe = Pipeline(
        batch_size=2,
        num_threads=2,
        device_id=None,
        py_num_workers=2,
        prefetch_queue_depth=2,
        py_start_method="fork",
        exec_async=True,
    )
    with pipe:
        source = fn.external_source(
            source=Items(), num_outputs=2, dtype=[types.UINT8, types.UINT8], parallel=True, batch=False
        )
        pipe.set_outputs(*source)
    pipe.start_py_workers()
    pipe.build()
    for epoch in range(2):
        pipe.schedule_run()
        for step in range(3):
            images, epochs = pipe.share_outputs()
            assert images.as_array()[:, 0, 0].tolist() == [2 * step, 2 * step + 1]
            assert ints(epochs) == [epoch] * 2
            pipe.release_outputs()
            pipe.schedule_run()
        with pytest.raises(StopIteration):
            pipe.share_outputs()
        pipe.reset()


class Reader:
    def __init__(self):
        self.sizes = []

    def preprocess(self, data):
        self.sizes.append(data.size)
        return data[:2]


def test_records_through_a_bound_method(tmp_path):
    messages = [example(image=bytes([n] * (n + 2)), size=[n + 2]) for n in range(4)]
    path, lengths = write_tfrecord(tmp_path / "data", messages), [len(each) + 16 for each in messages]
    (tmp_path / "index").write_text("".join(f"{sum(lengths[:n])} {lengths[n]}\n" for n in range(4)))
    reader = Reader()
    pipe = Pipeline(batch_size=4, num_threads=2, device_id=None, exec_async=False, exec_pipelined=False)
    with pipe:
        features = {
            "image": tfrecord.FixedLenFeature((), tfrecord.string, ""),
            "size": tfrecord.FixedLenFeature([1], tfrecord.int64, 0),
        }
        records = fn.readers.tfrecord(
            path=[path],
            index_path=[str(tmp_path / "index")],
            features=features,
            seed=-1,
            dont_use_mmap=True,
            prefetch_queue_depth=2,
            initial_fill=1024,
            stick_to_shard=True,
            pad_last_batch=True,
        )
        pipe.set_outputs(fn.python_function(records["image"], function=reader.preprocess, num_outputs=1))
    assert [sample.tolist() for sample in arrays(pipe.run()[0])] == [[n, n] for n in range(4)]
    assert sorted(reader.sizes[:4]) == [2, 3, 4, 5]  # the calls run in parallel


@pytest.mark.torch
def test_a_new_iterator_on_a_running_pipeline_goes_on_with_its_data():
    from feedline.plugin.pytorch import DALIGenericIterator

    pipe = Pipeline(batch_size=2, num_threads=1, device_id=None, exec_async=False, exec_pipelined=False)
    with pipe:
        pipe.set_outputs(fn.external_source(lambda info: np.int32(info.idx_in_epoch), batch=False))
    steps = [next(DALIGenericIterator([pipe], ["data"]))[0]["data"].tolist() for _ in range(3)]
    assert steps == [[0, 1], [2, 3], [4, 5]]
