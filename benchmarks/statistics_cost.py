"""What collecting statistics costs: CPU time with the meter as it is, over that with clocks that do nothing.

python benchmarks/statistics_cost.py
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from feedline import fn, pipeline_def
from feedline._cli.photos import training_recipe, write_photos
from feedline._kernels import queue
from feedline._kernels.jit import Kernel
from feedline._pipeline.pipeline import internals


@Kernel
def stopped_clock(cell):
    return 1


@pipeline_def(batch_size=50, num_threads=1)
def small_images():
    images = fn.external_source([np.zeros((50, 32, 32, 3), np.uint8)], cycle=True, layout="HWC")
    return fn.crop_mirror_normalize(images, crop=(28, 28), mirror=fn.random.coin_flip())


def cpu_time(pipe, batches, is_metered):
    engine = internals(pipe).build().crew.engine
    clock, silenced = engine.workers._queue[queue.CLOCK // 8], ("planned", "start_batch")
    if not is_metered:
        engine.workers._queue[queue.CLOCK // 8] = stopped_clock.address
        engine.workers._account = lambda *_: None
        vars(engine.meter).update(dict.fromkeys(silenced, lambda *_: None))
    start = time.process_time()
    for _ in range(batches):
        pipe.run()
    spent = time.process_time() - start
    if not is_metered:
        engine.workers._queue[queue.CLOCK // 8] = clock
        del engine.workers._account, engine.meter.planned, engine.meter.start_batch
    return spent


def main():
    with tempfile.TemporaryDirectory() as folder:
        recipe = training_recipe(write_photos(Path(folder), 64), batch_size=64, num_threads=1)
        for name, pipe, batches in ("training recipe", recipe, 4), ("32 x 32 images", small_images(), 100):
            cpu_time(pipe, 3 * batches, True)
            pace = internals(pipe).scheduler().pace
            pace.observe = lambda *_: None  # so that both kinds of run are scheduled alike
            ratios = [cpu_time(pipe, batches, True) / cpu_time(pipe, batches, False) for _ in range(60)]
            print(f"{name}: {statistics.median(ratios) - 1:+.1%}")


if __name__ == "__main__":
    main()
