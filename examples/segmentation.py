"""Semantic segmentation: one random transform for an image and its mask.

To see the masks: feedline preview examples/segmentation.py:training -o batch.png
"""

import toy_data

from feedline import Loader, fn, pipeline_def, types


@pipeline_def(batch_size=8, seed=1)
def training():
    files, _, _, masks = fn.readers.coco(
        annotations_file=toy_data.coco(), pixelwise_masks=True, random_shuffle=True
    )
    angle, mirror = fn.random.uniform(range=(-30, 30)), fn.random.coin_flip()

    def moved(data, interp_type):
        data = fn.rotate(data, angle=angle, keep_size=True, fill_value=0, interp_type=interp_type)
        # Random operators with one seed draw alike.
        data = fn.random_resized_crop(data, size=96, random_area=(0.5, 1), interp_type=interp_type, seed=7)
        return fn.flip(data, horizontal=mirror)

    images = moved(fn.decoders.image(files), types.INTERP_LINEAR)
    masks = moved(fn.cast(masks, dtype=types.UINT8), types.INTERP_NN)  # classes must not be blended
    return fn.crop_mirror_normalize(images, std=255.0), masks[:, :, 0]


if __name__ == "__main__":
    for images, masks in Loader(training()):
        print(images.shape, masks.shape, f"{(masks > 0).mean():.0%} of the pixels are objects")
