"""Video classification: random clips of each file. Mirroring a clip swaps the classes "left" and "right".

To see the clips: feedline preview examples/video.py:training -o batch.png
"""

import toy_data

from feedline import Loader, fn, pipeline_def


@pipeline_def(batch_size=4, seed=1)
def training():
    clips, labels = fn.readers.video(
        file_root=toy_data.videos(),
        sequence_length=6,
        stride=2,
        clips_per_video=3,
        clip_sampling="random",
        random_shuffle=True,
    )
    clips = fn.random_resized_crop(clips, size=(48, 48), random_area=(0.7, 1))  # one window for all frames
    mirror = fn.random.coin_flip()
    return fn.crop_mirror_normalize(clips, mirror=mirror, std=255.0, output_layout="CFHW"), labels[0] ^ mirror


if __name__ == "__main__":
    for clips, labels in Loader(training()):
        print(clips.shape, [("left", "right")[label] for label in labels])
