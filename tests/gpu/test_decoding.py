import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from feedline import DataError, fn, types
from feedline._gpu import nvimgcodec
from tests.support.cards import assert_plans_agree, differences, on_both
from tests.support.jpegs import encode, picture, with_segment
from tests.support.pipelines import arrays, build, feed, ints, pull


def decoding(files, load=1.0, **options):
    def graph():
        data, labels = fn.readers.file(files=files, labels=list(range(len(files))))
        return fn.decoders.image(data, device="mixed", hw_decoder_load=load), labels.gpu()

    return build(graph, len(files), device_id=0, prefetch_queue_depth=1, **options)


@pytest.fixture
def engines(card, photos):
    pipe = decoding(photos[:1])
    pipe.run()
    if card.is_real and not pipe.stats().get("jpeg_gpu"):
        pytest.skip("this GPU has no JPEG engines")
    return card


def by_pillow(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")).astype(int)


def test_the_engines_get_their_share_whatever_the_threads(engines, photos):
    for load, expected in ((0, 0), (0.5, 6), (1, 12)):
        pipes = [decoding(photos, load, num_threads=threads) for threads in (1, 3)]
        first, second = (pull(pipe)[0] for pipe in pipes)
        assert [pipe.stats().get("jpeg_gpu", 0) for pipe in pipes] == [expected] * 2
        for path, one, other in zip(photos, first, second, strict=True):
            assert np.array_equal(one, other)
            assert np.abs(one - by_pillow(Path(path).read_bytes())).max() <= 4 * engines.is_real


@pytest.mark.parametrize("sampling", ["444", "420", "422", "grey"])
def test_windows_are_cut_where_the_cpu_cuts_them(engines, sampling):
    files = [
        np.frombuffer(encode(picture(150 + n, 201 - n, n, noise=3), sampling), np.uint8) for n in range(8)
    ]

    def graph():
        options = {"device": "mixed", "hw_decoder_load": 1}
        return (
            fn.decoders.image_random_crop(feed(files), **options),
            fn.decoders.image_random_crop(feed(files), output_type=types.BGR, **options),
            fn.decoders.image(feed(files), **options)[7:8, 33:35],
            fn.decoders.image(feed(files), **options)[:, :, 1:],
        )

    for on_cpu, on_gpu in zip(*on_both(graph, 8), strict=True):
        assert differences(on_cpu, on_gpu).mean() <= 1.5 * engines.is_real


def test_other_files_take_the_cpu_path_in_the_same_batch(engines, tmp_path):
    pixels, contents = picture(80, 100, noise=3), []
    for options in ({"format": "PNG"}, {"format": "JPEG", "progressive": True}):
        Image.fromarray(pixels).save(file := io.BytesIO(), **options)
        contents.append(file.getvalue())
    contents += [encode(pixels, orientation=6), encode(pixels, "444")]
    for number, data in enumerate(contents):
        (tmp_path / f"{number}.jpg").write_bytes(data)
    pipe = decoding(sorted(map(str, tmp_path.iterdir())))
    errors = [np.abs(got - by_pillow(data)).max() for got, data in zip(pull(pipe)[0], contents, strict=True)]
    assert errors[:3] == [0, 0, 0] and errors[3] <= 4 and pipe.stats()["jpeg_gpu"] == 1


def test_files_that_the_engines_refuse_take_the_cpu_path(engines, photos, monkeypatch):
    decode = nvimgcodec.Decoder.decode

    def refusing_some(self, files, *arguments):
        return decode(self, files, *arguments) & (np.arange(len(files)) % 3 != 1)

    monkeypatch.setattr(nvimgcodec.Decoder, "decode", refusing_some)
    images, _ = pull(pipe := decoding(photos))
    assert pipe.stats()["jpeg_gpu"] == 8
    assert all(np.array_equal(images[n], by_pillow(Path(photos[n]).read_bytes())) for n in (1, 4, 7, 10))


def test_odd_headers_give_the_cpus_pictures(engines):
    pixels = picture(70, 110, noise=3)
    plain = encode(pixels, "444")
    contents = [
        plain[:2] + b"\xff\xff" + plain[2:],
        with_segment(plain, 0xE1, b"Exif\0\0II*\0" + b"\xf0" * 9),
        with_segment(plain, 0xE1, b"Exif\0\0??"),
        with_segment(plain, 0xEE, b"Adobe"),
        encode(pixels, "444", orientation=6),
        encode(pixels, "444", restart=3),
    ]

    def graph():
        files = feed([np.frombuffer(data, np.uint8) for data in contents])
        return (fn.decoders.image(files, device="mixed", hw_decoder_load=1, adjust_orientation=False),)

    assert_plans_agree(graph, len(contents), atol=4 * engines.is_real)


def test_without_nvimagecodec_the_cpu_decodes_all(card, photos, monkeypatch):
    def missing():
        raise nvimgcodec.CodecError("it is missing")

    monkeypatch.setattr(nvimgcodec, "_library", missing)
    with pytest.warns(UserWarning, match="on the CPU alone, since it is missing"):
        images, _ = pull(decoding(photos[:2]))
    assert np.array_equal(images[1], by_pillow(Path(photos[1]).read_bytes()))


@pytest.mark.parametrize("load", [0.5, 1])
def test_damaged_files_meet_on_error_as_on_the_cpu(card, photos, tmp_path, load):
    files, data = photos[:6], Path(photos[0]).read_bytes()
    middle = len(data) // 2
    for place, content in ((1, data[:middle]), (3, b"<html>"), (4, data[:middle] + data[middle + 900 :])):
        (tmp_path / f"bad{place}.jpg").write_bytes(content)
        files[place] = str(tmp_path / f"bad{place}.jpg")
    with pytest.raises(DataError, match=r"bad1\.jpg") as caught:
        decoding(files[:3], load).run()
    assert "decoders.image" in caught.value.operator

    def outcome(on_error, device):
        def graph():
            data, labels = fn.readers.file(files=files, labels=list(range(6)))
            images = fn.decoders.image(data, device=device, hw_decoder_load=load)
            return fn.flip(images), labels, labels.gpu() if device == "mixed" else labels

        pipe = build(graph, 6, device_id=0, on_error=on_error, max_errors=100)
        images, *labels = pipe.run()
        facts = [ints(arrays(each)) for each in labels], [each.source_info() for each in images]
        return images, (*facts, [(bad.source, bad.cause) for bad in pipe.bad_samples()])

    for on_error, count in (("drop", 3), ("skip", 6)):
        (images, facts), (gpu_images, gpu_facts) = (outcome(on_error, each) for each in ("cpu", "mixed"))
        assert gpu_facts == facts and len(gpu_images) == count
        assert differences(images, gpu_images).max() <= 4 * card.is_real


def test_a_share_outside_its_range_is_refused(photos):
    with pytest.raises(ValueError, match="hw_decoder_load must lie between 0 and 1"):
        build(lambda: fn.decoders.image(fn.readers.file(files=photos)[0], hw_decoder_load=1.5)).run()
