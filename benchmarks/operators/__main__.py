"""Each operator beside DALI's CPU version, on one thread: CPU time per batch, and the ratio.

python benchmarks/operators [WORD ...] runs the cases whose family or name holds one of the words.

A family is a module in this folder. Its `cases(library)` maps names to (input, function of the input's node),
where an input is a key of `INPUTS`, or (samples, layout), or a list of such for a function of several nodes.
"""

import importlib
import statistics
import sys
import time
from pathlib import Path

from _inputs import INPUTS

LIBRARIES = [importlib.import_module(name) for name in ("feedline", "nvidia.dali")]
FAMILIES = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))


def pipeline(library, inputs, graph):
    inputs = inputs if isinstance(inputs, list) else [inputs]
    batches = [INPUTS[each] if isinstance(each, str) else each for each in inputs]

    def source(data, layout):
        return library.fn.external_source(lambda: data, layout=layout, no_copy=True)

    @library.pipeline_def(batch_size=len(batches[0][0]), num_threads=1, device_id=None, seed=1)
    def define():
        outputs = graph(*(source(*batch) for batch in batches))
        return tuple(outputs) if isinstance(outputs, list) else outputs

    return define()


def cpu_time(pipe):
    """Per batch, on all threads."""
    start, runs = time.process_time(), 0
    while runs < 6 or time.process_time() - start < 0.05:
        pipe.run()
        runs += 1
    return (time.process_time() - start) / runs


def main(words):
    print(f"{'':44}{'feedline':>12}{'DALI':>12}{'speed':>8}")
    ratios = {}
    for family in FAMILIES:
        both = [importlib.import_module(family).cases(library) for library in LIBRARIES]
        for name in both[0]:
            title = f"{family}: {name}"
            if not words or any(word in title for word in words):
                ours, theirs = (
                    min(map(cpu_time, [pipeline(library, *cases[name])] * 3))
                    for library, cases in zip(LIBRARIES, both, strict=True)
                )
                ratios[title] = theirs / ours
                print(
                    f"{title:44}{ours * 1e6:9.0f} µs{theirs * 1e6:9.0f} µs{theirs / ours:7.2f}x", flush=True
                )
    print(f"geometric mean of {len(ratios)}: {statistics.geometric_mean(ratios.values()):.2f}x")
    print("more than 20% slower:", ", ".join(title for title in ratios if ratios[title] < 1 / 1.2) or "none")


if __name__ == "__main__":
    main(sys.argv[1:])
