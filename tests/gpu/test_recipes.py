"""Whole recipes by the GPU plan, with the same seed as by the CPU plan."""

import json
from pathlib import Path

import pytest
from PIL import Image

from feedline import fn, types
from tests.support.cards import differences, on_both

MIXED = {"device": "mixed", "hw_decoder_load": 0.65}
NORMAL = {"mean": [124.0, 116.0, 104.0], "std": [58.0, 57.0, 59.0]}


def assert_within_rounding(on_cpu, on_gpu, levels):
    """Counted in levels of a byte before the normalisation."""
    errors = differences(on_cpu, on_gpu) * 57
    assert errors.max() <= levels + 0.1 and errors.mean() < levels / 5


def decoder_levels(card):
    """nvImageCodec's CPU back end gives our pixels, but the engines may round differently."""
    return 3 if card.is_real else 0


def test_training(card, photos):
    def graph():
        files, labels = fn.readers.file(files=photos, random_shuffle=True)
        images = fn.resize(fn.decoders.image_random_crop(files, **MIXED), size=(64, 64))
        mirror = fn.random.coin_flip()
        return fn.crop_mirror_normalize(images, dtype=types.FLOAT16, mirror=mirror, **NORMAL), labels

    (images, labels), (gpu_images, gpu_labels) = on_both(graph, 8)
    assert_within_rounding(images, gpu_images, 1 + decoder_levels(card))
    assert not differences(labels, gpu_labels).any() and card.launched == ["resize"]
    assert [each.source_info() for each in gpu_images] == [each.source_info() for each in images]


def test_validation(card, photos):
    def graph():
        images = fn.decoders.image(fn.readers.file(files=photos)[0], **MIXED)
        images = fn.resize(images, resize_shorter=72, interp_type=types.INTERP_TRIANGULAR)
        return (fn.crop_mirror_normalize(images, crop=(64, 64), **NORMAL),)

    (images,), (gpu_images,) = on_both(graph)
    assert_within_rounding(images, gpu_images, 1 + decoder_levels(card))
    assert card.launched == ["resize"]


def test_detection(card, photos, tmp_path):
    listed = [
        {
            "id": n,
            "file_name": Path(path).name,
            **dict(zip(("width", "height"), Image.open(path).size, strict=True)),
        }
        for n, path in enumerate(photos)
    ]
    objects = [
        {"id": n, "image_id": n % 12, "category_id": 1, "bbox": [n, 2 * n % 30, 50, 40], "iscrowd": 0}
        for n in range(30)
    ]
    annotations = tmp_path / "all.json"
    annotations.write_text(json.dumps({"images": listed, "annotations": objects, "categories": [{"id": 1}]}))

    def graph():
        files, boxes, labels = fn.readers.coco(
            file_root=str(Path(photos[0]).parent), annotations_file=str(annotations), ratio=True, ltrb=True
        )
        start, size, boxes, labels = fn.random_bbox_crop(
            boxes, labels, aspect_ratio=[0.5, 2], thresholds=[0, 0.1], scaling=[0.3, 1], bbox_layout="xyXY"
        )
        images = fn.resize(fn.decoders.image_slice(files, start, size, **MIXED), size=(60, 60))
        images = fn.hsv(images, dtype=types.FLOAT, hue=fn.random.uniform(range=(-9, 9)), saturation=0.8)
        images = fn.brightness_contrast(images, contrast_center=128, contrast=0.9, dtype=types.FLOAT)
        flip = fn.random.coin_flip()
        images = fn.crop_mirror_normalize(images, mirror=flip, pad_output=True, **NORMAL)
        return images, fn.pad(fn.bb_flip(boxes, ltrb=True, horizontal=flip), fill_value=-1), labels

    (images, *rest), (gpu_images, *gpu_rest) = on_both(graph)
    assert_within_rounding(images, gpu_images, 1.2 + decoder_levels(card))
    assert not any(differences(*pair).any() for pair in zip(rest, gpu_rest, strict=True))
    assert [name for name in card.launched if name != "copy"] == ["resize", "mix", "mix"]


def test_video(card, tmp_path):
    pytest.importorskip("av")
    from tests.support.videos import record

    record(path := tmp_path / "clip.mp4", size=(64, 96))

    def graph():
        clips = fn.readers.video(filenames=[str(path)], sequence_length=4, device="gpu", random_shuffle=True)
        clips = fn.random_resized_crop(clips, size=(40, 40))
        mirror = fn.random.coin_flip()
        return (fn.crop_mirror_normalize(clips, mirror=mirror, output_layout="CFHW", **NORMAL),)

    (clips,), (gpu_clips,) = on_both(graph)
    assert_within_rounding(clips, gpu_clips, 1)
    assert gpu_clips.as_tensor().shape() == [4, 3, 4, 40, 40] and card.launched == ["resize"]
