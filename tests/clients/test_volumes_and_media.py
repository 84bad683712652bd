import numpy as np
import pytest

from feedline import Pipeline, fn, math, ops, pipeline_def, types
from tests.support import videos
from tests.support.pipelines import arrays

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


class Patches(Pipeline):
    def __init__(self, folder):
        super().__init__(3, 2, 0)
        self.device, self.patch = "gpu", [8, 8, 8]
        self.readers = [
            ops.readers.Numpy(
                files=sorted(map(str, folder.glob(f"*_{kind}.npy"))),
                seed=1,
                device="cpu",
                read_ahead=True,
                dont_use_mmap=True,
                pad_last_batch=True,
                shuffle_after_epoch=True,
            )
            for kind in "xy"
        ]
        self.patch_node = types.Constant(np.array(self.patch), dtype=types.INT64)
        self.float_patch_node = types.Constant(np.array(self.patch), dtype=types.FLOAT)

    def define_graph(self):
        image, label = (
            fn.reshape(reader(name=name), layout="CDHW")
            for reader, name in zip(self.readers, ("ReaderX", "ReaderY"), strict=True)
        )
        start, end = fn.segmentation.random_object_bbox(
            label, device="cpu", background=0, format="start_end", cache_objects=True, foreground_prob=1.0
        )
        anchor = fn.roi_random_crop(label, roi_start=start, roi_end=end, crop_shape=[1, *self.patch])
        image, label = fn.slice(
            [image, label],
            fn.slice(anchor, 1, 3, axes=[0]),
            self.patch_node,
            axis_names="DHW",
            out_of_bounds_policy="pad",
        )
        kept = [side * fn.random.uniform(range=(0.9, 1.0), seed=2) for side in self.patch]
        image, label = (
            fn.resize(
                fn.crop(each.gpu(), crop_d=kept[0], crop_h=kept[1], crop_w=kept[2]),
                interp_type=types.DALIInterpType.INTERP_NN,
                size=self.float_patch_node,
            )
            for each in (image, label)
        )
        flips = {name: fn.random.coin_flip() for name in ("horizontal", "vertical", "depthwise")}
        is_noisy = fn.cast(fn.random.coin_flip(probability=0.5), dtype=types.DALIDataType.BOOL)
        noisy = image + fn.random.normal(image, stddev=fn.random.uniform(range=(0.0, 0.01)))
        image = is_noisy * noisy + (is_noisy ^ True) * image
        image = math.clamp(image, fn.reductions.min(image), fn.reductions.max(image))
        return fn.flip(image, **flips), fn.flip(label, **flips)


def test_volumes_and_their_labels_stay_together(tmp_path):
    for number in range(6):
        label = np.zeros((1, 20, 18 + number, 16), np.uint8)
        label[0, 2 * number : 2 * number + 4, 3:7, number : number + 4] = number + 1
        np.save(tmp_path / f"{number}_x.npy", np.concatenate([label, label]) * np.float32(10))
        np.save(tmp_path / f"{number}_y.npy", label)
    pipe, seen = Patches(tmp_path), []
    for _ in range(2):
        for image, label in zip(*map(arrays, pipe.run()), strict=True):
            assert image.shape == (2, 8, 8, 8)
            np.testing.assert_allclose(image[:1], label * 10.0, atol=0.1)
            seen.append(label.max())
    assert sorted(seen) == [1, 2, 3, 4, 5, 6]


@pytest.mark.torch
def test_slices_of_volumes_through_an_iterator_that_follows_one_of_two_readers(tmp_path):
    from feedline.plugin.pytorch import DALIGenericIterator

    class Slices(Patches):
        def define_graph(self):
            image, label = (
                fn.crop(
                    fn.reshape(reader(name=name).gpu(), layout="CDHW"),
                    crop=[2, 8, 8],
                    out_of_bounds_policy="pad",
                )
                for reader, name in zip(self.readers, ("ReaderX", "ReaderY"), strict=True)
            )
            image = fn.gaussian_blur(image, sigma=fn.random.uniform(range=(0.5, 1.5)))
            return fn.transpose(image, perm=(1, 0, 2, 3)), fn.transpose(label, perm=(1, 0, 2, 3))

    class Unwrapped(DALIGenericIterator):
        def __next__(self):
            return super().__next__()[0]

    for number in range(6):
        np.save(
            tmp_path / f"{number}_x.npy", np.float32([number, -number]).repeat(4 * 9 * 8).reshape(2, 4, 9, 8)
        )
        np.save(tmp_path / f"{number}_y.npy", np.full((1, 4, 9, 6), number, np.uint8))
    options = {"auto_reset": True, "reader_name": "ReaderX", "dynamic_shape": True}
    loader = Unwrapped(Slices(tmp_path), output_map=["image", "label"], **options)
    for _ in range(2):
        samples = [
            [each.cpu() for each in pair] for step in loader for pair in zip(*step.values(), strict=True)
        ]
        assert sorted(label.max() for _, label in samples) == list(range(6))
        for image, label in samples:
            assert image.shape == (2, 2, 8, 8) and not label[..., [0, 7]].any()
            np.testing.assert_allclose(image[:, 1], -float(label.max()), atol=1e-5)


@pytest.mark.parametrize("varies_speed", [True, False])
def test_speech_features_with_their_lengths(tmp_path, varies_speed):
    from tests.support.sounds import voice, written

    for number in range(3):
        sound = np.pad(voice(4000 + 1600 * number, seed=number)[:, 0], 3000)
        (tmp_path / f"{number}.wav").write_bytes(written(sound))
    (tmp_path / "list").write_text("".join(f"{number}.wav {number}\n" for number in range(3)))

    @pipeline_def(batch_size=3, num_threads=2, device_id=0)
    def features():
        files, labels = fn.readers.file(
            file_root=str(tmp_path), file_list=str(tmp_path / "list"), name="file_reader", pad_last_batch=True
        )
        rate = fn.random.uniform(range=(0.85, 1.15)) * 16000 if varies_speed else None
        sound, _ = fn.decoders.audio(files, sample_rate=rate, dtype=types.FLOAT, downmix=True)
        start, length = fn.nonsilent_region(sound, cutoff_db=-60)
        sound = fn.slice(
            sound, start, length, normalized_anchor=False, normalized_shape=False, axes=[0]
        ).gpu()
        sound = fn.preemphasis_filter(sound + fn.random.normal(sound) * 1e-5, preemph_coeff=0.97)
        power = fn.spectrogram(sound, nfft=512, window_length=0.02 * 16000, window_step=0.01 * 16000)
        mel = fn.mel_filter_bank(power, sample_rate=16000, nfilter=16, normalize=True)
        mel = fn.to_decibels(mel, multiplier=np.log(10), reference=1.0, cutoff_db=np.log(1e-20))
        frames = fn.slice(fn.shapes(mel), 1, 1, axes=(0,))
        return (
            fn.pad(fn.normalize(mel, axes=[1]), axes=(1,), align=16, fill_value=0),
            frames,
            length,
            labels.gpu(),
        )

    features().serialize(filename=str(tmp_path / "model.dali"))
    pipe = Pipeline.deserialize(filename=str(tmp_path / "model.dali"))
    for number, (mel, (frames,), length, label) in enumerate(zip(*map(arrays, pipe.run()), strict=True)):
        assert label == number and frames == length // 160 + 1 and mel.shape[1] % 16 == 0
        assert not mel[:, frames:].any()
        np.testing.assert_allclose(mel[:, :frames].std(axis=1), 1, atol=1e-3)


class Clips(Pipeline):
    def __init__(self, files):
        super().__init__(2, 2, 0, seed=12)
        self.reader = ops.VideoReader(
            device="gpu",
            filenames=files,
            sequence_length=5,
            normalized=False,
            random_shuffle=False,
            image_type=types.DALIImageType.RGB,
            dtype=types.DALIDataType.UINT8,
            step=-1,
            initial_fill=16,
        )
        self.crop = ops.CropMirrorNormalize(
            device="gpu", crop_w=16, crop_h=16, output_layout="FCHW", dtype=types.DALIDataType.FLOAT
        )
        self.uniform = ops.Uniform(range=(0.0, 1.0))

    def define_graph(self):
        x, y = self.uniform(), self.uniform()
        return self.crop(self.reader(name="Reader"), crop_pos_x=x, crop_pos_y=y), x, y


@pytest.mark.torch
def test_denoising_clips_counted_by_size(tmp_path):
    from feedline.plugin import pytorch

    path = videos.record(tmp_path / "a.mp4")
    frames, pipe = np.array(videos.plain_rgb(path)), Clips([path])
    pipe.build()
    loader = pytorch.DALIGenericIterator(
        pipelines=pipe, output_map=["data", "x", "y"], size=pipe.epoch_size("Reader"), auto_reset=True
    )
    for _ in range(2):
        clips = [each for (step,) in loader for each in zip(*step.values(), strict=True)]
        assert len(clips) == 4
        for number, (clip, x, y) in enumerate(clips):
            left, top = int(x * 32 + 0.5), int(y * 16 + 0.5)
            wanted = frames[5 * number : 5 * number + 5, top : top + 16, left : left + 16]
            np.testing.assert_allclose(clip.cpu().permute(0, 2, 3, 1), wanted, atol=4)


def test_camera_views_are_kept_in_step_by_their_seed(tmp_path):
    paths = [videos.record(tmp_path / f"{view}.mp4") for view in ("top", "side")]

    @pipeline_def(batch_size=1, num_threads=2, device_id=0)
    def views():
        first, second = (
            fn.readers.video(
                device="gpu",
                filenames=[path],
                random_shuffle=True,
                seed=123456,
                sequence_length=8,
                step=8,
                pad_sequences=True,
                initial_fill=8,
                normalized=False,
                name=f"reader_{number}",
                dtype=types.DALIDataType.FLOAT,
                pad_last_batch=True,
                file_list_include_preceding_frame=True,
                skip_vfr_check=True,
            )
            for number, path in enumerate(paths)
        )
        matrix = fn.transforms.rotation(angle=fn.random.uniform(range=(-10, 10)), center=(8, 8))
        matrix = fn.transforms.scale(
            matrix, scale=fn.random.uniform(range=(0.8, 1.2), shape=2), center=(8, 8)
        )
        changed = fn.warp_affine(
            fn.resize(first, size=[16, 16]), matrix=matrix, fill_value=0, inverse_map=False
        )
        changed = fn.brightness_contrast(changed, contrast=fn.random.uniform(range=(0.75, 1.25)))
        changed = fn.noise.shot(changed, factor=fn.random.uniform(range=(0.0, 10.0))) / 255.0
        changed = fn.crop_mirror_normalize(changed, output_layout="FCHW", mean=[0.5] * 3, std=[0.25] * 3)
        return first, second, changed, first.shape(device="gpu"), np.array([-1])

    pipe, padding = views(), 0
    for _ in range(3):
        (first,), (second,), (changed,), (shape,), (marker,) = map(arrays, pipe.run())
        np.testing.assert_array_equal(first, second)
        assert first.dtype == np.float32 and shape.tolist() == [8, 32, 48, 3] and marker.tolist() == [-1]
        assert changed.shape == (8, 3, 16, 16) and np.isfinite(changed).all()
        padding += sum(not frame.any() for frame in first)
    assert padding == 3 * 8 - 22


class Masked(Pipeline):
    """Its sources are its own generator methods, which give one batch and are started again."""

    def __init__(self, folder):
        super().__init__(2, 2, 0)
        self.train, self.read = True, ops.FileReader(device="cpu", files=[str(folder / "a.wav")] * 2)
        self.speeds = ops.ExternalSource(device="cpu", cycle=True, source=self._speeds)
        self.decode = ops.AudioDecoder(device="cpu", sample_rate=None, dtype=types.FLOAT, downmix=True)
        self.unused = ops.NonsilentRegion(device="cpu", cutoff_db=None)
        self.dither = ops.NormalDistribution(device="gpu")
        self.spectrogram = ops.Spectrogram(device="gpu", nfft=64, window_length=64.0, window_step=32.0)
        self.cutouts = ops.ExternalSource(source=self._cutouts, num_outputs=2, cycle=True)
        self.erase = ops.Erase(device="gpu", axes=[0, 1], fill_value=0, normalized_anchor=True)
        self.get_shape, self.pad = ops.Shapes(device="gpu"), ops.Pad(device="gpu", axes=[1], align=8)

    def _speeds(self):
        yield np.resize(np.float32([0.5, 1]), self.batch_size)

    def _cutouts(self):
        """Three frequencies at all times, and all frequencies at two times."""
        yield np.float32([[0.0, 0, 0, 0.5]] * 2), np.float32([[3, 320000, 33, 2]] * 2)

    def define_graph(self):
        sound, _ = self.decode(self.read()[0], sample_rate=self.speeds() * 16000)
        power = self.spectrogram(sound.gpu() + self.dither(sound.gpu()) * 1e-3)
        anchors, shapes = self.cutouts()
        return self.pad(self.erase(power, anchor=anchors, shape=shapes)), self.get_shape(power)


def test_speech_masks_come_from_the_pipelines_own_generators(tmp_path):
    from tests.support.sounds import voice, written

    (tmp_path / "a.wav").write_bytes(written(voice(1984)[:, 0]))
    pipe = Masked(tmp_path)
    for _ in range(3):
        for power, shape, frames in zip(*map(arrays, pipe.run()), (32, 63), strict=True):
            kept = np.zeros((33, 64), bool)
            kept[3:, :frames], kept[:, frames // 2 : frames // 2 + 2] = True, False
            assert shape.tolist() == [33, frames] and np.array_equal(power > 0, kept)
