import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import Pipeline, fn, types
from feedline._pipeline.pipeline import internals
from feedline._pipeline.stored import dump_checkpoint, load_checkpoint
from tests.support.pipelines import arrays, build, ints, numbered, pull

SAMPLES = Path(__file__).parent / "samples"


def graph(files):
    data, labels = numbered(files, 11, random_shuffle=True)
    images = fn.decoders.image(data, output_type=types.BGR) + np.arange(8, dtype=np.uint8)[:, None]
    first, twin = fn.random_resized_crop([images, images], size=3, interp_type=types.INTERP_NN)
    return labels, fn.cast(first[1:, ::-1] * fn.random.uniform(range=(1, 2)), dtype=types.INT16), twin


def assert_same_stream(first, second):
    for got, want in zip(pull(first, 4), pull(second, 4), strict=True):
        assert np.array_equal(got, want)


@given(st.integers(0, 12), st.integers(1, 3))
def test_a_checkpoint_resumes_after_the_delivered_batches(numbered_files, steps, depth):
    pipe = build(
        lambda: graph(numbered_files), seed=None, enable_checkpointing=True, prefetch_queue_depth=depth
    )
    pull(pipe, steps)
    assert_same_stream(build(lambda: graph(numbered_files), seed=99, checkpoint=pipe.checkpoint()), pipe)


def test_resuming_replays_nothing(numbered_files):
    saved = load_checkpoint(
        build(lambda: numbered(numbered_files, 11)[1], enable_checkpointing=True).checkpoint()
    )
    saved["state"]["iteration"] = steps = 10**12
    resumed = build(lambda: numbered(numbered_files, 11)[1], checkpoint=dump_checkpoint(saved))
    assert ints(pull(resumed)[0]) == [(4 * steps + i) % 11 for i in range(4)]


def test_a_checkpoint_of_another_pipeline_is_refused(numbered_files):
    saved = build(lambda: numbered(numbered_files, 11), enable_checkpointing=True).checkpoint()
    with pytest.raises(ValueError, match="another pipeline: samples of reader 0 was 11 and is 12"):
        build(lambda: numbered(numbered_files, 12), checkpoint=saved)
    with pytest.raises(RuntimeError, match="enable_checkpointing=True"):
        build(lambda: numbered(numbered_files, 12)).checkpoint()


@pytest.mark.parametrize(
    "change",
    [{"num_shards": 2}, {"random_shuffle": True}, {"shuffle_after_epoch": True}, {"pad_last_batch": True}],
)
def test_a_checkpoint_of_another_order_is_refused(numbered_files, change):
    saved = build(lambda: numbered(numbered_files, 11), enable_checkpointing=True).checkpoint()
    with pytest.raises(ValueError, match=f"{next(iter(change))} of reader 0 was not set"):
        build(lambda: numbered(numbered_files, 11, **change), checkpoint=saved)


def test_a_checkpoint_of_another_shard_gives_this_shard_at_that_step_with_a_warning(numbered_files):
    def shard(number, **options):
        return build(lambda: numbered(numbered_files, 12, num_shards=2, shard_id=number)[1], 2, **options)

    pull(first := shard(0, enable_checkpointing=True))
    with pytest.warns(UserWarning, match="another shard"):
        assert ints(pull(shard(1, checkpoint=first.checkpoint()))[0]) == [8, 9]


def test_a_checkpoint_overrides_the_seeds_of_single_operators(numbered_files):
    def seeded(seed):
        return numbered(numbered_files, 11, random_shuffle=True, seed=seed)[1], fn.random.uniform(seed=seed)

    pull(pipe := build(lambda: seeded(1), enable_checkpointing=True))
    assert_same_stream(build(lambda: seeded(2), checkpoint=pipe.checkpoint()), pipe)


def test_a_checkpoint_with_any_bit_flipped_is_refused():
    saved = (SAMPLES / "checkpoint-1.json").read_bytes()
    for bit in range(8 * len(saved)):
        damaged = bytearray(saved)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ValueError, match="checkpoint"):
            Pipeline(3, checkpoint=bytes(damaged))


def test_a_serialised_pipeline_gives_the_same_stream(numbered_files, tmp_path):
    data = build(lambda: graph(numbered_files), 3).serialize(filename=tmp_path / "graph")
    empty = Pipeline(3, 1, seed=7)
    empty.deserialize_and_build(data)
    for copy in (Pipeline.deserialize(data), Pipeline.deserialize(filename=tmp_path / "graph"), empty):
        assert_same_stream(copy, build(lambda: graph(numbered_files), 3))


def test_a_source_is_not_stored_silently_and_the_copy_is_fed_by_name():
    with pytest.warns(UserWarning, match="source is Python code"):
        data = build(lambda: {"twice": [fn.external_source([[1]], cycle=True, name="x") * 2]}).serialize()
    assert ints(arrays(Pipeline.deserialize(data).run(x=np.int32([3, 4]))["twice"][0])) == [6, 8]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "not a whole feedline pipeline"),
        (lambda data: b"\x08\x02\x10\x04\x1a\xff", "DALI"),
        (lambda data: data.replace(b'"version":1', b'"version":99'), "upgrade feedline"),
        (lambda data: data.replace(b"decoders.image", b"decoders.future"), "no operator 'decoders.future'"),
        (lambda data: data.replace(b'"inputs":[[0,0]]', b'"inputs":[[0,5]]'), "damaged"),
    ],
)
def test_what_is_no_pipeline_is_refused_by_name(numbered_files, tmp_path, damage, message):
    (tmp_path / "graph").write_bytes(damage(build(lambda: graph(numbered_files)).serialize()))
    with pytest.raises(ValueError, match=f"graph: .*{message}"):
        Pipeline.deserialize(filename=tmp_path / "graph")


def test_version_1_of_both_formats_opens_and_gives_the_batches_that_it_gave(numbered_files, monkeypatch):
    monkeypatch.chdir(Path(numbered_files[0]).parent)
    pipe = Pipeline.deserialize(
        filename=SAMPLES / "pipeline-1.json", checkpoint=(SAMPLES / "checkpoint-1.json").read_bytes()
    )
    assert [output.as_array().tolist() for output in pipe.run()] == json.loads(
        (SAMPLES / "batch-1.json").read_text()
    )


def test_version_1_with_branches_opens_and_decides_as_python_does():
    def stored(x):
        if x < 0:
            return -x
        if x % 2 == 0 and not x > 4:
            x = x * 10
        elif x == 1 or x == 7:
            x = x + 100
        return x + 1 if x > 5 else x

    numbers = np.arange(-2, 9, dtype=np.int32)
    (result,) = Pipeline.deserialize(filename=SAMPLES / "branches-1.json").run(x=numbers)
    assert result.as_array().tolist() == list(map(stored, numbers))


def test_a_missing_folder_is_named_and_numpy_limits_are_stored(tmp_path):
    pipe = build(lambda: fn.random.uniform(), max_pixels=np.int64(99))
    with pytest.raises(FileNotFoundError, match=r"graph\.json: there is no folder"):
        pipe.serialize(filename=tmp_path / "absent" / "graph.json")
    copy = Pipeline.deserialize(pipe.serialize())
    assert internals(copy).configuration.settings.max_pixels == 99
