"""Object detection: the crop and the flip of SSD, applied to images and boxes together.

To see the boxes: feedline preview examples/detection.py:training -o batch.png
"""

import toy_data

from feedline import Loader, fn, pipeline_def


@pipeline_def(batch_size=8, seed=1)
def training():
    files, boxes, labels = fn.readers.coco(
        annotations_file=toy_data.coco(), ltrb=True, ratio=True, random_shuffle=True
    )
    corner, size, boxes, labels = fn.random_bbox_crop(
        boxes, labels, bbox_layout="xyXY", scaling=(0.5, 1), aspect_ratio=(0.5, 2), thresholds=(0.1, 0.3, 0.5)
    )
    images = fn.resize(fn.decoders.image_slice(files, corner, size), size=(96, 96))  # decodes only the window
    mirror = fn.random.coin_flip()
    return {
        "image": fn.crop_mirror_normalize(images, mirror=mirror, std=255.0),
        "boxes": fn.bb_flip(boxes, horizontal=mirror, ltrb=True),
        "labels": labels,
    }


if __name__ == "__main__":
    # Images have different numbers of boxes, so those always come as lists.
    for batch in Loader(training(), ragged=["boxes", "labels"]):
        print(batch["image"].shape, "first:", batch["labels"][0], batch["boxes"][0].round(2))
