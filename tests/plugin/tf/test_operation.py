import io

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from feedline import Pipeline, fn, ops, pipeline_def, tfrecord, types
from feedline._cli.record_indexes import tfrecord2idx
from tests.support import coco
from tests.support.pipelines import numbered
from tests.support.reading import epoch

pytestmark = [pytest.mark.tf, pytest.mark.slow]


def test_eager_calls_and_calls_of_a_function_go_on(numbered_files):
    import tensorflow as tf

    from feedline.plugin.tf import DALIIterator

    pipe = pipeline_def(lambda: numbered(numbered_files, 9)[1], batch_size=2)()

    def step():
        return DALIIterator()(pipeline=pipe, shapes=[(3,)], dtypes=[tf.int32])[0]

    for function in (step, tf.function(step)):
        assert [function().numpy().tolist() for _ in range(2)] == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(TypeError, match="did you mean 'num_threads'"):
        DALIIterator()(pipeline=pipe, num_thread=2)


def test_sparse_outputs(tmp_path):
    import tensorflow as tf

    from feedline.plugin.tf import DALIIterator, DALIRawIterator

    where = coco.write(tmp_path, coco.document())
    pipe = pipeline_def(lambda: fn.readers.coco(**where, image_ids=True)[1::2], batch_size=8)()
    boxes, ids = DALIIterator()(pipeline=pipe, sparse=[True], shapes=[(), ()], dtypes=[tf.float32, tf.int32])
    assert isinstance(boxes, tf.SparseTensor) and ids.shape == (8, 1)
    padded = tf.sparse.to_dense(boxes, -1.0).numpy()
    for got, want in zip(padded, epoch("readers.coco", **where)[1], strict=True):
        assert got[: len(want)].tolist() == want.tolist() and (got[len(want) :] == -1).all()
    kinds = [tf.int64, tf.float32, tf.int64, tf.int32]
    raw = DALIRawIterator()(
        serialized_pipeline=pipe.serialize(), sparse=[True], shapes=[()] * 4, dtypes=kinds
    )
    assert [each.dtype for each in raw] == kinds and np.array_equal(raw[0], boxes.indices)
    with pytest.raises(ValueError, match="differ in shape"):
        DALIIterator()(pipeline=pipe)


class EarlyPipeline(Pipeline):
    """As ImageNet was read in DALI's first year."""

    def __init__(self, reader, device_id):
        super().__init__(2, 2, device_id)
        self.input = reader
        self.decode = ops.nvJPEGDecoder(device="mixed", output_type=types.RGB)
        self.resize = ops.Resize(device="gpu", image_type=types.RGB, interp_type=types.INTERP_LINEAR)
        self.cmn = ops.CropMirrorNormalize(
            device="gpu",
            output_dtype=types.FLOAT,
            crop=(27, 27),
            image_type=types.RGB,
            mean=[128.0] * 3,
            std=[1.0] * 3,
        )
        self.uniform, self.resize_rng = ops.Uniform(range=(0.0, 1.0)), ops.Uniform(range=(32, 48))

    def define_graph(self):
        record = self.input()
        data, labels = record.values() if isinstance(record, dict) else record
        images = self.resize(self.decode(data), resize_shorter=self.resize_rng())
        return self.cmn(images, crop_pos_x=self.uniform(), crop_pos_y=self.uniform()), labels.gpu()


def jpegs():
    for label in range(8):
        Image.new("RGB", (40 + label, 30), (20 * label,) * 3).save(stream := io.BytesIO(), "JPEG")
        yield label, stream.getvalue()


def caffe_reader(folder, tf):
    import lmdb

    with lmdb.open(str(folder)) as database, database.begin(write=True) as transaction:
        for label, data in jpegs():  # a Datum's fields 4 (data), 5 (label) and 7 (encoded)
            size = bytes([len(data) & 127 | 128, len(data) >> 7])
            transaction.put(b"%08d" % label, b"\x22" + size + data + bytes([0x28, label, 0x38, 1]))
    return lambda **shard: ops.CaffeReader(path=str(folder), random_shuffle=True, **shard)


def tfrecord_reader(folder, tf):
    with tf.io.TFRecordWriter(str(folder / "train")) as writer:
        for label, data in jpegs():
            example = tf.train.Example()
            example.features.feature["image/encoded"].bytes_list.value.append(data)
            example.features.feature["image/class/label"].int64_list.value.append(label)
            writer.write(example.SerializeToString())
    features = {
        "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
        "image/class/label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
    }
    where = {"path": str(folder / "train"), "index_path": str(folder / "train.idx")}
    assert CliRunner().invoke(tfrecord2idx, list(where.values())).exit_code == 0
    return lambda **shard: ops.TFRecordReader(**where, features=features, **shard)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("make_reader", [caffe_reader, tfrecord_reader])
def test_an_early_program_feeds_a_queue_from_a_pipeline_per_gpu(tmp_path, make_reader):
    import tensorflow.compat.v1 as tf

    from feedline.plugin.tf import DALIIterator

    reader = make_reader(tmp_path, tf)
    serialized = [EarlyPipeline(reader(shard_id=gpu, num_shards=2), gpu).serialize() for gpu in range(2)]
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
        batches = []
        for gpu in range(2):
            with tf.device(f"/gpu:{gpu}"):
                images, labels = DALIIterator()(
                    serialized_pipeline=serialized[gpu],
                    shape=[2, 3, 27, 27],
                    image_type=tf.int32,
                    label_type=tf.float32,
                    device_id=gpu,
                )
            batches.append(tf.train.batch([images, labels], 4, enqueue_many=True))  # needs static shapes
        coordinator = tf.train.Coordinator()
        runners = tf.train.start_queue_runners(session, coordinator)
        results = session.run(batches)
        coordinator.request_stop()
        coordinator.join(runners)
    for gpu, (images, labels) in enumerate(results):
        assert (images.dtype, images.shape, labels.dtype, labels.shape) == (
            "int32",
            (4, 3, 27, 27),
            "float32",
            (4, 1),
        )
        assert sorted(labels.ravel()) == list(range(4 * gpu, 4 * gpu + 4))
        np.testing.assert_allclose(images.mean(axis=(1, 2, 3)) + 128, 20 * labels.ravel(), atol=1)
