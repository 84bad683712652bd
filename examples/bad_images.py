"""Two ways to deal with damaged files: find them beforehand, or leave them out as they come.

The first is also a command: feedline check FOLDER --clean-list clean.txt
"""

from pathlib import Path

import toy_data

import feedline
from feedline import Loader, fn, pipeline_def


@pipeline_def(batch_size=4)
def thumbnails(**where):
    files, labels = fn.readers.file(**where)
    return fn.resize(fn.decoders.image(files), size=(32, 32)), labels


if __name__ == "__main__":
    folder = toy_data.damaged_folders()

    report = feedline.check(folder)
    for path, cause in report.bad:
        print(f"{Path(path).relative_to(folder).as_posix()}: {cause}")
    report.write_clean_list(folder / "clean.txt")
    print(
        "in the clean list:",
        sum(len(labels) for _, labels in Loader(thumbnails(file_list=folder / "clean.txt"))),
    )

    # Another image stands in for each bad one, so batches stay full. The mask tells which are real.
    pipe = thumbnails(file_root=folder, on_error="skip", max_errors=5)
    print("good in an epoch:", sum(mask.sum() for _, _, mask in Loader(pipe, mask=True)))
    print("left out:", len(pipe.bad_samples()))
