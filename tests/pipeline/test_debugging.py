import numpy as np
import pytest

from feedline import fn, types
from feedline.pipeline import experimental
from feedline.plugin.base_iterator import _DaliBaseIterator
from feedline.tensors import TensorListCPU
from tests.support.pipelines import arrays, build, feed, ints, numbered, pull


def test_a_debug_pipeline_gives_the_same_batches(numbered_files):
    def graph():
        data, labels = numbered(numbered_files, 7, random_shuffle=True)
        images = fn.random_resized_crop(fn.decoders.image(data), size=5)
        if fn.random.coin_flip():
            images = fn.cast(images * fn.random.uniform(range=(1, 9)), dtype=types.UINT8)
        return images, labels, fn.external_source(lambda info: np.int32(info.idx_in_epoch), batch=False)

    plain, debug = (pull(build(graph, enable_conditionals=True, debug=on), 3) for on in (False, True))
    for wanted, got in zip(plain, debug, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_values_can_be_seen_while_the_function_runs():
    seen = []

    @experimental.pipeline_def(batch_size=3, debug=True, enable_conditionals=True)
    def graph():
        numbers = feed([np.int32(1), np.int32(2), np.int32(3)]) * (len(seen) + 1)
        assert numbers.shape() == [(), (), ()] and "DataNodeDebug" in repr(numbers.cpu())
        if numbers > 4:
            seen.append(ints((numbers + 0).get()))
        return numbers

    assert ints(pull(graph(), 3)[0]) == [1, 2, 3, 2, 4, 6, 3, 6, 9] and seen == [[], [6], [6, 9]]


def test_data_can_be_passed_straight_to_operators():
    rows = [np.uint8([1, 2]), np.uint8([3])]
    flips = TensorListCPU(np.float32([0, 1]))
    doubled, coins = pull(
        build(
            lambda: (fn.cast(rows, dtype=types.INT32) * 2, fn.random.coin_flip(probability=flips)), debug=True
        )
    )
    assert [row.tolist() for row in doubled] == [[2, 4], [6]] and ints(coins) == [0, 1]


def test_feeding_and_epochs():
    def graph():
        return fn.external_source([np.int32([1, 2]), np.int32([3])], cycle="raise") + fn.external_source(
            name="x"
        )

    pipe = build(graph, debug=True)
    pipe.feed_input("x", buffer := np.int32([10, 10]))
    buffer[:] = 0
    assert ints(arrays(pipe.run()[0])) == [11, 12] and ints(arrays(pipe.run(x=np.int32([20]))[0])) == [23]
    with pytest.raises(StopIteration):
        pipe.run()
    pipe.reset()
    assert ints(arrays(pipe.run(x=buffer)[0])) == [1, 2]


def test_an_iterator_can_drive_it(numbered_files):
    class Labels(_DaliBaseIterator):
        def __next__(self):
            ((labels,),) = self._get_outputs()
            self._schedule_runs()
            self._advance_and_check_drop_last()
            return ints(labels)

    pipe = build(lambda: numbered(numbered_files, 8)[1], debug=True)
    assert list(Labels(pipe, reader_name="Reader", prepare_first_batch=False)) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_an_error_comes_from_the_line_that_caused_it():
    def graph():
        with pytest.raises(IndexError):
            feed([np.int32([1])] * 4)[3]
        return 1

    assert ints(pull(build(graph, debug=True))[0]) == [1] * 4


def test_what_needs_a_fixed_graph_is_refused():
    with pytest.raises(RuntimeError, match="no fixed graph"):
        build(lambda: 1, debug=True).serialize()
    with pytest.raises(ValueError, match="on_error"):
        build(lambda: 1, debug=True, on_error="skip")
