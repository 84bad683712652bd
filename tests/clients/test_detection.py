import ctypes

import numpy as np
import pytest

from feedline import Pipeline, fn, ops, tensors, types

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def assert_box_is_bright(picture, box):
    """`box` is left, top, right and bottom, in pixels."""
    rows, columns = np.nonzero(picture > 128)
    np.testing.assert_allclose([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], box, atol=2.5)


def copied(tensor):
    tensor = tensor.as_cpu()
    target = np.empty(tensor.shape(), types.to_numpy_type(tensor.dtype))
    tensor.copy_to_external(ctypes.c_void_p(target.ctypes.data))
    return target


class SingleShot(Pipeline):
    def __init__(self, scenes):
        super().__init__(batch_size=5, device_id=0, num_threads=2, seed=3)
        self.input = ops.readers.COCO(
            **scenes, ratio=True, ltrb=True, shuffle_after_epoch=True, skip_empty=True
        )
        self.crop = ops.RandomBBoxCrop(
            aspect_ratio=[0.5, 2.0],
            thresholds=[0, 0.1, 0.5],
            scaling=[0.6, 1.0],
            bbox_layout="xyXY",
            allow_no_crop=True,
            num_attempts=1,
        )
        self.decode = ops.decoders.ImageSlice(device="cpu", output_type=types.RGB)
        self.resize = ops.Resize(resize_x=32, resize_y=32, min_filter=types.DALIInterpType.INTERP_TRIANGULAR)
        self.hsv = ops.Hsv(device="gpu", dtype=types.FLOAT)
        self.tone = ops.BrightnessContrast(device="gpu", contrast_center=128, dtype=types.UINT8)
        self.finish = ops.CropMirrorNormalize(
            device="gpu", crop=(32, 32), dtype=types.FLOAT16, output_layout=types.NHWC, pad_output=True
        )
        self.flip_boxes = ops.BbFlip(ltrb=True)
        self.encode = ops.BoxEncoder(criteria=0.5, anchors=[0.0, 0.0, 1.0, 1.0, 0.2, 0.2, 0.8, 0.8])
        self.factor, self.coin = ops.random.Uniform(range=[0.9, 1.1]), ops.random.CoinFlip(probability=0.5)

    def define_graph(self):
        saturation, contrast, flips = self.factor(), self.factor(), self.coin()
        jpegs, boxes, labels = self.input(name="Reader")
        start, size, boxes, labels = self.crop(boxes, labels)
        images = self.resize(self.decode(jpegs, start, size)).gpu()
        images = self.tone(self.hsv(images, saturation=saturation), contrast=contrast)
        boxes, labels = self.encode(self.flip_boxes(boxes, horizontal=flips), labels)
        return self.finish(images, mirror=flips), boxes.gpu(), labels.gpu(), saturation - contrast


def test_ssd_with_an_iterator_of_its_own(scenes):
    pipe = SingleShot(scenes)
    pipe.build()
    for _ in range(4):
        pipe._prefetch()
        images, boxes, labels, differences = (copied(batch.as_tensor()) for batch in pipe.share_outputs())
        pipe.release_outputs()
        pipe.schedule_run()
        assert (
            pipe.device_id == 0
            and images.shape == (5, 32, 32, 4)
            and images.dtype == np.float16
            and not images[..., 3].any()
        )
        assert differences.all()  # each call of one operator object draws for itself
        for image, encoded, classes in zip(images, boxes, labels, strict=True):
            centre, size = encoded[classes.argmax()].reshape(2, 2) * 32
            assert_box_is_bright(image[..., 0], [*centre - size / 2, *centre + size / 2])


class Retina(Pipeline):
    def __init__(self, scenes, trains):
        super().__init__(batch_size=4, num_threads=2, device_id=0, prefetch_queue_depth=2, seed=42)
        self.trains = trains
        self.reader = ops.COCOReader(**scenes, ltrb=True, ratio=True, save_img_ids=True)
        self.crop = ops.RandomBBoxCrop(bbox_layout="xyXY", scaling=[0.6, 1.0], thresholds=[0.1, 0.3])
        self.decode_window = ops.ImageDecoderSlice(device="mixed", output_type=types.RGB)
        self.decode = ops.ImageDecoder(device="mixed", output_type=types.RGB)
        self.side, self.coin = ops.Uniform(range=[24.0, 32.0]), ops.CoinFlip(probability=0.5)
        self.unchanged = ops.NormalDistribution(mean=1.0, stddev=0)
        self.resize = ops.Resize(device="gpu", interp_type=types.DALIInterpType.INTERP_CUBIC, save_attrs=True)
        self.flip, self.flip_boxes = ops.Flip(device="gpu"), ops.BbFlip(device="cpu", ltrb=True)
        self.tone = ops.BrightnessContrast(device="gpu")
        self.pad = ops.Paste(device="gpu", fill_value=0, ratio=1.1, min_canvas_size=96, paste_x=0, paste_y=0)
        self.finish = ops.CropMirrorNormalize(device="gpu", crop=(96, 96), crop_pos_x=0, crop_pos_y=0)

    def define_graph(self):
        jpegs, boxes, labels, ids = self.reader()
        if self.trains:
            start, size, boxes, labels = self.crop(boxes, labels)
            images, before = self.resize(self.decode_window(jpegs, start, size), resize_shorter=self.side())
            flips = self.coin()
            images, boxes = self.flip(images, horizontal=flips), self.flip_boxes(boxes, horizontal=flips)
            images = self.tone(images, brightness=self.unchanged(), contrast=self.unchanged())
        else:
            images, before = self.resize(self.decode(jpegs), resize_shorter=24)
        return self.finish(self.pad(images)), boxes, ids, before, images


@pytest.mark.parametrize("trains", [True, False])
def test_retinanet_takes_samples_one_by_one(scenes, trains):
    pipe = Retina(scenes, trains)
    pipe.build()
    padded, boxes, ids, before, resized = pipe.run()
    for number in range(4):
        assert ids.at(number).tolist() == [100 + number]
        assert trains or before.as_cpu().at(number).tolist() == [48, 64]
        height, width, _ = resized[number].shape()
        assert_box_is_bright(copied(padded[number])[0], boxes.at(number)[0] * [width, height, width, height])


class Lanes:
    """Rewinds itself at its end. Each sample is a JPEG file, its one box's corners and its number."""

    def __init__(self, root):
        self.root, self.at = root, 0

    def __iter__(self):
        self.at = 0
        return self

    def __next__(self):
        if self.at >= 10:
            self.__iter__()
            raise StopIteration
        chosen = [min(number, 9) for number in range(self.at, self.at + 4)]
        self.at += 4
        files = [np.fromfile(f"{self.root}/{number}.jpg", np.uint8) for number in chosen]
        corners = [np.float32([[8 + 2 * number, 12], [36 + 2 * number, 36]]) for number in chosen]
        return files, corners, [np.int32([number]) for number in chosen]


@pytest.mark.torch
def test_lanes_move_with_their_image(scenes):
    from feedline.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

    pipe = Pipeline(4, 2, 0, seed=5)
    with pipe:
        jpegs, points, numbers = fn.external_source(source=Lanes(scenes["file_root"]), num_outputs=3)
        size = fn.slice(fn.peek_image_shape(jpegs), 0, 2, axes=0)
        centre = fn.cast(size / 2, dtype=types.FLOAT)[::-1]
        matrix = fn.transforms.scale(scale=fn.random.uniform(range=(0.8, 1.0), shape=[2]), center=centre)
        matrix = fn.transforms.rotation(matrix, angle=fn.random.uniform(range=(-1, 1)), center=centre)
        matrix = fn.transforms.translation(matrix, offset=fn.random.uniform(range=(-4, 4), shape=[2]))
        images = fn.decoders.image(jpegs, device="mixed")
        images = fn.warp_affine(images, matrix=matrix, fill_value=0, inverse_map=False)
        points = fn.pad(fn.coord_transform(points, MT=matrix), axes=0, shape=46, fill_value=-1)
        pipe.set_outputs(images, points, numbers)
    loader = DALIGenericIterator(
        pipe,
        ["images", "points", "numbers"],
        last_batch_padded=True,
        last_batch_policy=LastBatchPolicy.PARTIAL,
    )
    for _ in range(2):
        steps = [step for (step,) in loader]
        assert [step["numbers"][0].item() for step in steps] == [0, 4, 8]
        for image, points in zip(arrays_of(steps, "images"), arrays_of(steps, "points"), strict=True):
            assert points.shape == (46, 2) and (points[2:] == -1).all()
            assert_box_is_bright(image[..., 0], points[:2].ravel())
        loader.reset()


def arrays_of(steps, name):
    return [sample for step in steps for sample in step[name].cpu().numpy()]


def test_what_copies_of_dalis_iterator_call():
    assert np.dtype(tensors.TensorCPU(np.zeros(2, np.int16)).dtype()) == np.int16
    assert [types._raw_cuda_stream(each) for each in (None, 5, ctypes.c_void_p(7))] == [None, 5, 7]
