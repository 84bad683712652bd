import numpy as np
import pytest

import feedline
from feedline import Pipeline, fn, ops, tfrecord, types
from tests.support.records import example, write_recordio, write_tfrecord

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def numbers(images):
    """Which of the photos these are, by their grey level."""
    return [round(float(np.mean(image, dtype=np.float32)) / 20) - 1 for image in images]


def write_index(path, sizes, line):
    starts = np.cumsum([0, *sizes])
    path.write_text(
        "".join(line.format(number=n, start=starts[n], size=size) for n, size in enumerate(sizes))
    )
    return str(path)


@pytest.fixture
def files(photos):
    return [path.read_bytes() for path in sorted(photos.glob("*/*.jpg"))]


@pytest.fixture
def records(files, tmp_path):
    """As ImageNet's are: labels count from 1, and only some records have a class's name and boxes."""
    extras = {"image/class/text": b"grey", "image/object/bbox/xmin": [0.25, 0.5]}
    messages = [
        example(**{"image/encoded": file, "image/class/label": [n + 1], **(extras if n % 2 else {})})
        for n, file in enumerate(files)
    ]
    index = write_index(tmp_path / "index", [len(each) + 16 for each in messages], "{start} {size}\n")
    return {"path": [write_tfrecord(tmp_path / "train", messages)], "index_path": [index]}


class FromRecords(feedline.pipeline.Pipeline):
    def __init__(self, records, trains, classes=None):
        super().__init__(5, 2, 0, seed=7)
        self.training, self.iter = trains, 0
        features = {
            "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
            "image/class/label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
            "image/class/text": tfrecord.FixedLenFeature([], tfrecord.string, ""),
            "image/object/bbox/xmin": tfrecord.VarLenFeature(tfrecord.float32, 0.0),
        }
        self.input = ops.TFRecordReader(**records, features=features, random_shuffle=True, initial_fill=10000)
        if trains:
            self.decode = ops.ImageDecoderRandomCrop(device="cpu", random_area=[0.05, 1.0], num_attempts=100)
            self.resize = ops.Resize(device="cpu", resize_x=16, resize_y=16)
        else:
            self.decode, self.resize = (
                ops.ImageDecoder(device="mixed"),
                ops.Resize(device="gpu", resize_shorter=20),
            )
        self.normalize = ops.CropMirrorNormalize(
            device="gpu",
            output_dtype=types.FLOAT,
            crop=(16, 16),
            image_type=types.RGB,
            output_layout=types.NHWC,
        )
        self.mirror, self.one_hot = ops.CoinFlip(), classes and ops.OneHot(num_classes=classes)

    def define_graph(self):
        record = self.input(name="Reader")
        images, labels = self.resize(self.decode(record["image/encoded"])), record["image/class/label"]
        if self.one_hot:
            labels -= 1
            labels = self.one_hot(labels)
        return self.normalize(images.gpu(), mirror=self.mirror() if self.training else None), labels.gpu()


@pytest.mark.tf
@pytest.mark.parametrize("trains", [True, False])
def test_an_operation_that_is_placed_on_a_gpu_in_a_session(records, trains):
    import tensorflow as tf

    from feedline.plugin.tf import DALIIterator

    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session, tf.device("/gpu:0"):
        images, labels = DALIIterator()(
            pipeline=FromRecords(records, trains),
            shapes=[(5, 16, 16, 3), (5, 1)],
            dtypes=[tf.float32, tf.int64],
            device_id=0,
        )
        step = images, tf.squeeze(labels - 1, axis=-1)
        images, labels = map(np.concatenate, zip(session.run(step), session.run(step), strict=True))
    assert numbers(images) == labels.tolist() and sorted(labels) == list(range(10))


@pytest.mark.tf
def test_keras_learns_from_one_hot_labels_in_a_data_set(records):
    import keras
    import tensorflow as tf

    from feedline.plugin.tf import DALIDataset

    with tf.device("/gpu:0"):
        dataset = DALIDataset(
            pipeline=FromRecords(records, True, classes=10),
            batch_size=5,
            output_shapes=((5, 16, 16, 3), (5, 10)),
            output_dtypes=(tf.float32, tf.float32),
            device_id=0,
            fail_on_device_mismatch=False,
        )
    images, labels = iter(dataset).next()
    assert np.array_equal(labels, np.eye(10)[numbers(images)])
    model = keras.Sequential(
        [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(10, kernel_initializer="zeros")]
    )
    model.compile("sgd", keras.losses.CategoricalCrossentropy(from_logits=True))
    assert model.evaluate(dataset, steps=2, verbose=0) == pytest.approx(np.log(10))
    model.fit(dataset, steps_per_epoch=2, epochs=2, shuffle=False, verbose=0)
    assert model.optimizer.iterations == 4


def sometimes(changed, original):
    chosen = fn.cast(fn.random.coin_flip(probability=0.5), dtype=types.DALIDataType.BOOL)
    return chosen * changed + (chosen ^ True) * original


class ChannelsLast(Pipeline):
    """Its own batch size is not the data set's. In two dimensions, a patch's depth is the model's batch."""

    def __init__(self, folder, mode):
        super().__init__(batch_size=8, num_threads=2, device_id=0, seed=1)
        self.mode, self.patch = mode, [4, 8, 8]
        self.readers = [
            ops.readers.Numpy(
                files=sorted(map(str, folder.glob(f"*_{kind}.npy"))),
                seed=1,
                shuffle_after_epoch=mode == "train",
            )
            for kind in "xy"
        ]
        self.sizes = [types.Constant(np.array(self.patch), dtype=each) for each in (types.INT64, types.FLOAT)]

    def define_graph(self):
        pair = [reader(name=name) for reader, name in zip(self.readers, "XY", strict=True)]
        if self.mode == "benchmark":  # cropped before they have a layout
            pair = [fn.crop(each.gpu(), crop=self.patch, out_of_bounds_policy="pad") for each in pair]
        image, label = (fn.reshape(each, layout="DHWC") for each in pair)
        return self.augmented(image, label) if self.mode == "train" else (image, label)

    def augmented(self, image, label):
        start, end = fn.segmentation.random_object_bbox(
            label, format="start_end", foreground_prob=1.0, k_largest=2, cache_objects=True
        )
        anchor = fn.roi_random_crop(label, roi_start=start, roi_end=end, crop_shape=[*self.patch, 1])
        pair = fn.slice(
            [image, label],
            fn.slice(anchor, 0, 3, axes=[0]),
            self.sizes[0],
            axis_names="DHW",
            out_of_bounds_policy="pad",
        )
        side = sometimes(fn.random.uniform(range=(0.7, 1.0)), 1.0) * 8
        pair = [fn.crop(each.gpu(), crop_d=4, crop_h=side, crop_w=side) for each in pair]
        flips = {name: fn.random.coin_flip() for name in ("horizontal", "vertical", "depthwise")}
        image, label = (
            fn.flip(fn.resize(each, interp_type=kind, size=self.sizes[1]), **flips)
            for each, kind in zip(pair, (types.INTERP_CUBIC, types.INTERP_NN), strict=True)
        )
        image = sometimes(fn.noise.gaussian(image, stddev=fn.random.uniform(range=(0.0, 0.1))), image)
        image = sometimes(fn.gaussian_blur(image, sigma=fn.random.uniform(range=(0.3, 0.4))), image)
        factor = fn.random.uniform(range=(0.95, 1.05))
        return sometimes(fn.brightness_contrast(image, brightness=factor, contrast=factor), image), label


@pytest.mark.tf
@pytest.mark.parametrize("mode", ["train", "evaluate", "benchmark"])
def test_volumes_in_a_data_set_that_declares_only_types(tmp_path, mode):
    import tensorflow as tf

    from feedline.plugin.tf import DALIDataset

    for number in range(4):
        label = np.zeros((6, 12 + number, 12, 1), np.uint8)
        label[1:5, 3:9, 3:9] = number + 1
        np.save(tmp_path / f"{number}_x.npy", np.concatenate([label, label], axis=3) * np.float32(10))
        np.save(tmp_path / f"{number}_y.npy", label)
    size = 1 if mode == "evaluate" else 2
    pipe = ChannelsLast(tmp_path, mode)
    dataset = DALIDataset(pipe, batch_size=size, device_id=0, output_dtypes=(tf.float32, tf.uint8))
    samples = list(dataset.unbatch().take(4).as_numpy_iterator())
    assert sorted(label.max() for _, label in samples) == [1, 2, 3, 4]
    for image, label in samples:
        assert image.shape == (*label.shape[:3], 2) and (mode == "evaluate" or label.shape == (4, 8, 8, 1))
        assert np.mean((image[..., :1] > 5.0 * label.max()) == (label > 0)) > 0.9


class WithLength(Pipeline):
    """Python asks an object with a length for it, to learn whether it is true. Before `build` there is none."""

    def __init__(self, root):
        super().__init__(5, 2, 0, seed=42)
        self.input = ops.readers.File(file_root=str(root), random_shuffle=True, dont_use_mmap=True)
        self.decode = ops.decoders.ImageRandomCrop(
            device="mixed", device_memory_padding=211025920, host_memory_padding=140544512
        )
        self.res = ops.Resize(device="gpu", resize_x=16, resize_y=16, interp_type=types.INTERP_LINEAR)
        self.finish = ops.CropMirrorNormalize(
            device="gpu", dtype=types.FLOAT, output_layout="HWC", crop=(16, 16), pad_output=True
        )
        self.coin, self.to_int64 = ops.random.CoinFlip(), ops.Cast(dtype=types.INT64, device="gpu")

    def __len__(self):
        return self.epoch_size("Reader")

    def define_graph(self):
        jpegs, labels = self.input(name="Reader")
        images = self.finish(self.res(self.decode(jpegs)).gpu(), mirror=self.coin())
        return [images, self.to_int64(labels.gpu())]


@pytest.mark.paddle
def test_steps_are_fed_to_a_static_paddle_program(photos):
    import paddle

    from feedline.plugin.paddle import DALIGenericIterator

    pipe = WithLength(photos)
    pipe.build()
    loader = DALIGenericIterator([pipe], ["data", "label"], reader_name="Reader")
    assert (len(pipe), len(loader)) == (10, 2)
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program := paddle.static.Program()):
            images = paddle.static.data("data", [None, 16, 16, 4], "float32")
            fetched = [images.sum(axis=3) / 3, paddle.static.data("label", [None, 1], "int64") + 0]
        executor = paddle.static.Executor(paddle.CPUPlace())
        for _ in range(2):
            seen = []
            for (step,) in loader:
                assert step["data"].shape()[0] == 5
                images, labels = executor.run(program, feed=step, fetch_list=fetched)
                seen += zip(numbers(images), labels.ravel().tolist(), strict=True)
            assert sorted(seen) == [(number, number // 5) for number in range(10)]
            loader.reset()
    finally:
        paddle.disable_static()


class FromRecordIO(Pipeline):
    def __init__(self, path, index, shard):
        super().__init__(2, 2, 0, seed=12 + shard, prefetch_queue_depth=5)
        self.input = ops.MXNetReader(path=[path], index_path=[index], shard_id=shard, num_shards=2)
        self.decode = ops.ImageDecoder(
            device="mixed",
            host_memory_padding=1 << 28,
            preallocate_width_hint=5980,
            preallocate_height_hint=6430,
        )
        self.resize = ops.RandomResizedCrop(device="gpu", size=[16, 16])
        self.finish = ops.CropMirrorNormalize(
            device="gpu",
            output_dtype=types.FLOAT16,
            output_layout=types.NCHW,
            pad_output=True,
            image_type=types.RGB,
        )

    def define_graph(self):
        self.jpegs, self.labels = self.input(name="Reader")
        return [self.finish(self.resize(self.decode(self.jpegs)).gpu()), self.labels]


@pytest.mark.torch
def test_mxnets_pipelines_move_to_another_frameworks_iterator(files, tmp_path):
    from feedline.plugin.pytorch import DALIClassificationIterator

    with pytest.raises(ImportError):
        import feedline.plugin.mxnet  # noqa: F401
    path = write_recordio(tmp_path / "val.rec", list(enumerate(files)))
    index = write_index(
        tmp_path / "val.idx", [32 + -(-len(file) // 4) * 4 for file in files], "{number}\t{start}\n"
    )
    pipes = [FromRecordIO(path, index, shard) for shard in range(2)]
    pipes[0].build()
    steps = list(DALIClassificationIterator(pipes, pipes[0].epoch_size("Reader"), fill_last_batch=False))
    labels = [[batch["label"].ravel().tolist() for batch in step] for step in steps]
    assert labels == [[[0, 1], [5, 6]], [[2, 3], [7, 8]], [[4, 5]]]
    assert numbers(steps[1][1]["data"][:, :3].cpu().numpy()) == [7, 8]
