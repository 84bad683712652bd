import math

import numpy as np
import pytest

from feedline import Pipeline, fn, ops, pipeline_def, types
from tests.support.pipelines import arrays
from tests.support.records import write_recordio

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def numbers(images):
    """Which of the photos these are, by their grey level."""
    return [round(float(image.mean()) / 20) - 1 for image in images]


class OldStylePipeline(Pipeline):
    def __init__(self, root, trains, shard):
        super().__init__(2, 2, 0, seed=12 + shard)
        self.input = ops.FileReader(
            file_root=str(root), shard_id=shard, num_shards=2, random_shuffle=trains, pad_last_batch=True
        )
        self.decode = ops.ImageDecoder(device="mixed", output_type=types.RGB, device_memory_padding=1 << 20)
        filtering = {"device": "gpu", "interp_type": types.INTERP_TRIANGULAR, "antialias": False}
        if trains:
            self.resize = ops.RandomResizedCrop(
                size=[16, 16], random_aspect_ratio=[0.75, 4 / 3], num_attempts=100, **filtering
            )
        else:
            self.resize = ops.Resize(resize_shorter=20, **filtering)
        self.finish = ops.CropMirrorNormalize(
            device="gpu", output_dtype=types.FLOAT, output_layout=types.NCHW, crop=(16, 16), mean=[9.0] * 3
        )
        self.coin = ops.CoinFlip(probability=0.5)

    def define_graph(self):
        self.jpegs, self.labels = self.input(name="Reader")
        return [self.finish(self.resize(self.decode(self.jpegs)).gpu(), mirror=self.coin()), self.labels]


@pytest.mark.torch
@pytest.mark.parametrize("trains", [True, False])
def test_convnets_with_the_old_operator_names(photos, trains):
    from feedline.plugin.pytorch import DALIClassificationIterator

    seen = []
    for shard in range(2):
        pipe = OldStylePipeline(photos, trains, shard)
        pipe.build()
        loader = DALIClassificationIterator(pipe, reader_name="Reader", fill_last_batch=False)
        assert pipe.epoch_size("Reader") == 10
        for (step,) in loader:
            assert step["data"].shape[1:] == (3, 16, 16)
            seen += zip(numbers(step["data"] + 9), step["label"].reshape(-1).tolist(), strict=True)
        loader.reset()
    assert sorted(seen) == [(number, number // 5) for number in range(10)]


class Sometimes:
    """Its operators are made before there is a pipeline, and its `if` is found inside `__call__`."""

    def __init__(self, chance, change):
        self.coin, self.change = ops.random.CoinFlip(probability=chance), change

    def __call__(self, images):
        if self.coin():
            images = self.change(images)
        return images


def solarized(images):
    is_dark = images < types.Constant(128).uint8()
    return is_dark * images + (True ^ is_dark) * (types.Constant(255, dtype=types.UINT8) - images)


class ViewsBuilder:
    def __init__(self, files):
        self.reader = ops.readers.File(files=files, labels=[-1, *range(1, 10)], shuffle_after_epoch=True)
        self.decode = ops.decoders.Image(device="mixed", device_memory_padding=0, host_memory_padding=0)
        self.crop = ops.RandomResizedCrop(
            device="gpu", size=16, random_area=(0.1, 1.0), interp_type=types.INTERP_CUBIC
        )
        twist, blur = ops.ColorTwist(device="gpu"), ops.GaussianBlur(device="gpu", window_size=(5, 5))
        hue, sigma = ops.random.Uniform(range=[-36, 36]), ops.random.Uniform(range=[0.1, 2])
        grey = ops.ColorSpaceConversion(device="gpu", image_type=types.RGB, output_type=types.GRAY)
        self.changes = [
            Sometimes(0.8, lambda x: twist(x, brightness=1, contrast=1, saturation=sigma(), hue=hue())),
            Sometimes(0.5, lambda x: fn.cat(*[grey(x)] * 3, axis=2)),
            Sometimes(0.5, lambda x: blur(x, sigma=sigma())),
        ]
        self.solarize = [Sometimes(0.0, solarized), Sometimes(1.0, solarized)]
        self.finish = ops.CropMirrorNormalize(device="gpu", dtype=types.FLOAT, output_layout=types.NCHW)
        self.to_int64 = ops.Cast(dtype=types.INT64, device="gpu")

    @pipeline_def(enable_conditionals=True)
    def pipeline(self):
        jpegs, labels = self.reader(name="Reader")
        images, views = self.decode(jpegs), []
        for last in self.solarize:
            view = self.crop(images)
            for change in [*self.changes, last]:
                view = change(view)
            views.append(self.finish(view, mirror=fn.random.coin_flip()))
        return (*views, self.to_int64(labels.gpu()))


@pytest.mark.torch
def test_self_supervised_views_through_an_iterator_that_counts_for_itself(photos):
    from feedline.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

    class Patched(DALIGenericIterator):
        def __len__(self):
            return math.floor(self._size_no_pad // self._shards_num / self.batch_size)

        def __next__(self):
            step = super().__next__()[0]
            return [step[name].cpu().numpy() for name in self.output_map]

        def _advance_and_check_drop_last(self, dry_run=False, end_iteration=True):
            after = self._counter + self.batch_size * (1 if self._reader_name else self._num_gpus)
            is_short = self._last_batch_policy == LastBatchPolicy.DROP and bool(
                np.any(self._counter_per_gpu + after > self._shard_sizes_per_gpu)
            )
            if not dry_run:
                self._counter = after
                if is_short and end_iteration:
                    self._end_iteration()
            return is_short

        def reset(self):
            if self._counter < self._size and self._advance_and_check_drop_last(True, False):
                self._get_outputs()
                self._schedule_runs()
            assert self._is_stick_to_shard and not self._last_batch_padded and list(self._shards_id) == [0]
            self._counter = 0
            for pipe in self._pipes:
                pipe.reset()
                if pipe.empty():
                    with pipe._check_api_type_scope(types.PipelineAPIType.ITERATOR):
                        pipe.schedule_run()

    pipe = ViewsBuilder(sorted(photos.glob("*/*.jpg"))).pipeline(batch_size=5, num_threads=2, device_id=0)
    loader = Patched(
        pipelines=pipe,
        output_map=["large1", "large2", "label"],
        reader_name="Reader",
        last_batch_policy=LastBatchPolicy.DROP,
        auto_reset=True,
    )
    for _ in range(2):
        steps = list(loader)
        plain, inverted, labels = (np.concatenate(column) for column in zip(*steps, strict=True))
        assert len(steps) == len(loader) and labels.dtype == np.int64
        assert sorted(labels.ravel()) == [-1, *range(1, 10)]
        levels = 20.0 * (labels.ravel().clip(0) + 1)
        np.testing.assert_allclose(plain.mean(axis=(1, 2, 3)), levels, atol=2)
        np.testing.assert_allclose(inverted.mean(axis=(1, 2, 3)), np.minimum(levels, 255 - levels), atol=2)


def test_faces_with_random_nodes_made_outside_the_pipeline(photos, tmp_path):
    files = sorted(photos.glob("*/*.jpg"))
    path = write_recordio(tmp_path / "train.rec", [(n, file.read_bytes()) for n, file in enumerate(files)])
    offsets = np.cumsum([0, *(32 + -(-file.stat().st_size // 4) * 4 for file in files)])[:-1]
    (tmp_path / "train.idx").write_text("".join(f"{n}\t{offset}\n" for n, offset in enumerate(offsets)))

    def either(condition, changed, original):
        return condition * changed + (condition ^ True) * original

    shrinks, blurs, greys, _unused = (fn.random.coin_flip(probability=0.5) for _ in range(4))
    side = fn.random.uniform(range=(8, 30), dtype=types.FLOAT)
    window = fn.random.uniform(range=(1, 2), dtype=types.INT32)
    pipe = Pipeline(batch_size=10, num_threads=2, device_id=0, prefetch_queue_depth=3, seed=1)
    with pipe:
        jpegs, labels = fn.readers.mxnet(
            path=path,
            index_path=str(tmp_path / "train.idx"),
            initial_fill=32768,
            random_shuffle=True,
            pad_last_batch=False,
            name="reader",
        )
        images = fn.decoders.image(jpegs, device="mixed", output_type=types.RGB)
        small = fn.resize(images, resize_x=side, resize_y=side)
        images = fn.cast(either(shrinks, fn.resize(small, size=(48, 64)), images), dtype=types.UINT8)
        images = either(blurs, fn.gaussian_blur(images, window_size=window * 2 + 1), images)
        images = fn.cast(images, dtype=types.UINT8)
        images = either(greys, fn.hsv(images, saturation=0.0), images)
        mirror = fn.random.coin_flip()
        pipe.set_outputs(
            fn.crop_mirror_normalize(images, mean=[7.5] * 3, std=[2.0] * 3, mirror=mirror), labels
        )
    images, labels = map(arrays, pipe.run())
    assert {image.shape for image in images} == {(3, 48, 64)}
    found = numbers(image * 2 + 7.5 for image in images)
    assert found == [label.item() for label in labels] and sorted(found) == list(range(10))
