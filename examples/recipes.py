"""The pipelines of the classification examples: the ImageNet recipes, at 24 pixels instead of 224."""

import toy_data

from feedline import fn, pipeline_def

SIDE, MEAN, STD = 24, 64.0, 64.0


@pipeline_def(batch_size=32, seed=1)
def training(layout="CHW"):
    files, labels = fn.readers.file(file_root=toy_data.class_folders("train"), random_shuffle=True)
    images = fn.resize(fn.decoders.image_random_crop(files, random_area=(0.7, 1.0)), size=(SIDE, SIDE))
    mirror = fn.random.coin_flip()
    images = fn.crop_mirror_normalize(images, mirror=mirror, mean=MEAN, std=STD, output_layout=layout)
    return images, labels[0]  # a label has the shape (1,), and losses want a scalar


@pipeline_def(batch_size=32)
def validation(layout="CHW"):
    files, labels = fn.readers.file(file_root=toy_data.class_folders("val"))
    images = fn.resize(fn.decoders.image(files), resize_shorter=SIDE + 2)
    images = fn.crop_mirror_normalize(images, crop=(SIDE, SIDE), mean=MEAN, std=STD, output_layout=layout)
    return images, labels[0]
