import json
import random

import numpy as np
import pytest

from feedline import fn
from feedline._sources.states import decode, encode
from tests.support.pipelines import build
from tests.support.sources import Counter, by_batch, by_sample, drain


class Shuffler:
    """An iterable that keeps its place itself, with the state of generators in it."""

    def __init__(self):
        self.rng, self.left = np.random.default_rng(0), []

    def __iter__(self):
        self.left = self.left or self.rng.permutation(3).tolist()
        while self.left:
            yield [self.left.pop()]
            if not self.left:
                self.left = self.rng.permutation(3).tolist()

    def state_dict(self):
        return {"rng": self.rng.bit_generator.state, "left": self.left}

    def load_state_dict(self, state):
        self.rng.bit_generator.state, self.left = state["rng"], state["left"]


def steps(pipe, count):
    """Each batch, and None for the end of an epoch."""
    seen = []
    for _ in range(count):
        try:
            seen.append([output.as_array().tolist() for output in pipe.run()])
        except StopIteration:
            seen.append(None)
            pipe.reset()
    return seen


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("stop", [0, 1, 4, 5])
@pytest.mark.parametrize(
    "options",
    [
        lambda: {"source": by_sample, "batch": False},
        lambda: {"source": by_batch, "batch_info": True},
        lambda: {"source": Counter(3), "cycle": "raise"},
        lambda: {"source": Counter(3), "cycle": "quiet"},
        lambda: {"source": Shuffler()},
    ],
    ids=["SampleInfo", "BatchInfo", "iterator", "cycling iterator", "iterable"],
)
def test_a_source_resumes_where_delivery_stopped(options, stop, parallel):
    def graph():
        return fn.external_source(**options(), parallel=parallel), fn.random.uniform()

    pipe = build(graph, 2, enable_checkpointing=True, py_num_workers=2)
    steps(pipe, stop)
    resumed = build(graph, 2, checkpoint=pipe.checkpoint())
    assert steps(resumed, 9) == steps(pipe, 9)


def test_resuming_asks_for_no_earlier_batch():
    asked = []

    def graph():
        return fn.external_source(lambda i: asked.append(i) or [i])

    pipe = build(graph, enable_checkpointing=True)
    drain(pipe, 5)
    asked.clear()
    assert drain(build(graph, checkpoint=pipe.checkpoint()), 1) == [[5]] and asked == [5, 6]


class Opaque(Counter):
    def state_dict(self):
        return {"file": object()}


@pytest.mark.parametrize(
    ("source", "advice"),
    [([[1]] * 9, "state_dict"), (lambda: [1], "SampleInfo"), (Opaque(9), "holds a object")],
)
def test_a_source_without_a_state_runs_but_is_not_checkpointed(source, advice):
    pipe = build(lambda: fn.external_source(source, name="x"), enable_checkpointing=True)
    pipe.run()
    with pytest.raises(RuntimeError, match=f"'x' cannot be checkpointed: .*{advice}"):
        pipe.checkpoint()


def test_the_checkpoint_of_another_kind_of_source_is_refused():
    graphs = [lambda: fn.external_source(by_batch), lambda: fn.external_source(Counter(1))]
    for saved, loading in (graphs, graphs[::-1]):
        with pytest.raises(ValueError, match="another kind of source"):
            build(loading, checkpoint=build(saved, enable_checkpointing=True).checkpoint())


def test_states_survive_json_with_their_types():
    state = {1: random.Random(0).getstate(), (2,): [b"\xff", {3}, None], "n": np.int8(3), "a": np.eye(2)}
    again = decode(json.loads(json.dumps(encode(state))))
    assert repr(again) == repr(state)


def test_the_stored_form_stays_readable():
    stored = '{"dict": [[1, {"tuple": [{"bytes": "YQ=="}, {"array": ["<i2", [1], "BwA="]}]}]]}'
    assert repr(decode(json.loads(stored))) == repr({1: (b"a", np.int16([7]))})
