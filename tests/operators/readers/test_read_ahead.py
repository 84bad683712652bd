"""Readers on remote data."""

import threading

import pytest

import feedline
from feedline import DataError, fn
from feedline._formats.records.kinds import write_index
from feedline._formats.storage import RemoteError
from tests.support import records
from tests.support.pipelines import build, ints, pull
from tests.support.records import KINDS, items


def plain_files(site, count):
    for number in range(count):
        (site.folder / f"{number}.bin").write_bytes(b"%d" % number)
    root = site.publish()
    return [f"{root}/{number}.bin" for number in range(count)]


@pytest.mark.parametrize(
    "options", [{}, {"random_shuffle": True}, {"random_shuffle": True, "shuffle_block": 1}]
)
def test_every_kind_of_record_file(site, options):
    data = items(20)
    for kind in KINDS:
        path = records.write(kind, site.folder / kind, data)
        if kind != "caffe":
            write_index(path)
    root = site.publish()
    for kind in KINDS:
        index = f"{root}/{kind}.idx" if options and kind != "caffe" else None
        found, labels = pull(build(lambda: records.read(kind, f"{root}/{kind}", index, **options), 5), 4)  # noqa: B023
        assert sorted(zip(ints(labels), map(bytes, found), strict=True)) == list(enumerate(data))


def test_a_shuffled_epoch_asks_for_runs_and_not_for_records(web):
    records.write("mxnet", web.folder / "a", items(3000, 50))
    path = f"{web.publish()}/a"
    options = {"random_shuffle": True, "shuffle_block": 20, "shuffle_window": 8}
    pipe = build(lambda: records.read("mxnet", path, **options), 50)
    web.traffic.reset()
    assert sorted(ints(pull(pipe, 60)[1])) == list(range(3000))
    assert 150 <= len(web.traffic.requests) < 200


@pytest.mark.parametrize("through_loader", [False, True])
def test_requests_overlap_whatever_the_threads_and_the_batch(web, through_loader):
    files = plain_files(web, 120)
    pipe = build(lambda: tuple(fn.readers.file(files=files)), 2, num_threads=1)
    web.traffic.latency = 0.2
    if through_loader:
        labels = [label for _, batch in feedline.Loader(pipe, framework="numpy") for label in ints(batch)]
    else:
        labels = ints(pull(pipe, 60)[1])
    assert sorted(labels) == list(range(120)) and web.traffic.busiest > 20


def test_a_missing_file_is_skipped_but_an_outage_is_not(web, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "0")
    files = plain_files(web, 8)
    (web.folder / "3.bin").unlink()
    pipe = build(
        lambda: fn.readers.file(files=files)[1], 8, on_error="drop", max_errors=9, prefetch_queue_depth=1
    )
    web.traffic.faults = [503] * 99
    with pytest.raises(RemoteError):
        pipe.run()
    assert not pipe.bad_samples()
    web.traffic.faults = []
    assert ints(pull(pipe)[0]) == [0, 1, 2, 4, 5, 6, 7]
    assert [error.source for error in pipe.bad_samples()] == [files[3]]


def test_the_limit_on_a_remote_file(web):
    files = plain_files(web, 101)[100:]
    with pytest.raises(DataError, match=r"100\.bin: has 3 bytes.*max_record_bytes"):
        build(lambda: fn.readers.file(files=files)[0], max_record_bytes=2).run()


def test_a_checkpoint_resumes_a_block_shuffle(web):
    records.write("tfrecord", web.folder / "a", items(200, 50))
    path = f"{web.publish()}/a"

    def make(**settings):
        options = {"random_shuffle": True, "shuffle_block": 5, "shuffle_window": 4}
        return build(
            lambda: records.read("tfrecord", path, **options), 7, enable_checkpointing=True, **settings
        )

    pull(pipe := make(), 5)
    resumed = make(checkpoint=pipe.checkpoint())
    assert ints(pull(resumed, 40)[1]) == ints(pull(pipe, 40)[1])


def test_closing_does_not_wait_for_a_stalled_server(web):
    files = plain_files(web, 4)
    before = set(threading.enumerate())
    pipe = build(lambda: fn.readers.file(files=files)[0], timeout=0.3)
    web.traffic.latency = 30
    with pytest.raises(TimeoutError, match=r"readers\.file"):
        pipe.run()
    pipe.close()
    assert not [each for each in set(threading.enumerate()) - before if each.name.startswith("feedline")]


def test_folders_and_lists_are_as_on_disk(site, tmp_path):
    names = [
        "B/1.jpg",
        "a b/é #1.jpg",
        "a b/2.PNG",
        "a/notes.txt",
        "a/3.jpg",
        "a/._3.jpg",
        ".git/4.jpg",
        "c/d/5.jpg",
    ]
    for name in names:
        (site.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (site.folder / name).write_text(name)
    (site.folder / "list.csv").write_text("name,label\n./B/1.jpg,7\na b/é #1.jpg,8\na\\3.jpg,9\n")
    root = site.publish()
    (tmp_path / "urls.txt").write_text(f"{root}/B/1.jpg 7\n{site.folder}/a/3.jpg 9\n")

    def observe(**options):
        data, labels = pull(build(lambda: tuple(fn.readers.file(**options)), 5))
        return list(map(bytes, data)), ints(labels)

    assert observe(file_root=root) == observe(file_root=site.folder)
    assert observe(file_list=f"{root}/list.csv") == observe(file_list=site.folder / "list.csv")
    assert observe(file_root=root, files=names[:3]) == observe(file_root=site.folder, files=names[:3])
    assert observe(file_list=tmp_path / "urls.txt") == (
        [b"B/1.jpg", b"a/3.jpg"] * 2 + [b"B/1.jpg"],
        [7, 9, 7, 9, 7],
    )
    with pytest.raises(DataError, match="one level down"):
        observe(file_root=root, dir_filters="c")
