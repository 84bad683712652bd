import csv
import http.server
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest

import feedline
from feedline import DataError, fn
from feedline._check import run, supervisor
from tests.support.encoded import cut, picture, save, zero_tail
from tests.support.pipelines import build, pull

JPEG, PNG = save(picture()), save(picture(20, 30), "PNG")
HTML = b"<html>Not found</html>"


def make(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def samples(**options):
    """What `readers.file` gives: each file's content and labels."""
    pipe = build(lambda: tuple(fn.readers.file(name="files", **options)), 1)
    return [
        (data.tobytes(), label.tolist())
        for data, label in zip(*pull(pipe, pipe.epoch_size("files")), strict=True)
    ]


@pytest.fixture
def photos(tmp_path):
    files = {
        "ant/gone.jpg": HTML,
        "bee/a 1.jpg": JPEG,
        "bee/b.jpg": cut(JPEG),
        "bee/c.jpg": PNG,
        "bee/notes.txt": b"",
    }
    return make(
        tmp_path / "photos", {**files, "cat/é.png": PNG + b"!", "cat/old/d.jpg": JPEG, "cat/._e.jpg": b""}
    )


def test_a_folder_is_reported_and_left_as_it_was(photos):
    before = {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    report = feedline.check(photos)
    assert [(os.path.relpath(path, photos), cause[:14]) for path, cause in report.bad] == [
        ("ant/gone.jpg", "not an image b"),
        ("bee/b.jpg", "truncated JPEG"),
    ]
    summary = json.loads(report.to_json())["summary"]
    assert (report.ok, summary["checked"], summary["good"], summary["formats"]) == (
        False,
        6,
        4,
        {"JPEG": 2, "PNG": 2},
    )
    assert (summary["width"]["min"], summary["height"]["max"]) == (30, 45)
    assert (summary["outside_class_folders"], summary["passed_over"]) == (1, {".txt": 1})
    assert {path: path.stat().st_mtime_ns for path in photos.rglob("*")} == before
    assert not psutil.Process().children()


@pytest.mark.parametrize("place", ["photos/clean.txt", "elsewhere/clean.txt"])
def test_the_clean_list_gives_the_good_samples_with_the_same_labels(photos, tmp_path, place):
    make(tmp_path, {'photos/#1 \'s/"x", 2.jpg': JPEG, "elsewhere/x": b""})
    feedline.check(photos).write_clean_list(tmp_path / place)
    want = [sample for sample in samples(file_root=photos) if sample[0] not in (HTML, cut(JPEG))]
    assert samples(file_list=tmp_path / place) == want and len(want) == 4


@pytest.mark.parametrize("labels", [("7", "8", "9"), ("1.0,2e-9", "3,4", "0.1,5"), ("ant", "bee", "cat")])
def test_a_list_keeps_its_labels(photos, labels):
    (photos / "train").write_text("missing.jpg,{}\nbee/a 1.jpg,{}\ncat/é.png,{}\n".format(*labels))
    report = feedline.check([photos / "train"])
    assert report.bad == [(str(photos / "missing.jpg"), "cannot be read: No such file or directory")]
    report.write_clean_list(photos / "clean.txt")
    (photos / "missing.jpg").write_bytes(JPEG)
    assert samples(file_list=photos / "clean.txt") == samples(file_list=photos / "train")[1:]
    with pytest.raises(ValueError, match="changes no file"):
        report.write_clean_list(photos / "train")


def test_single_files_of_any_name_and_lists_without_labels(tmp_path):
    make(
        tmp_path,
        {"0001": JPEG, "0002": b"Not Found 404", "big.png": PNG, "names.txt": b"0001\n", "a.wav": b"RIFF"},
    )
    os.mkfifo(tmp_path / "pipe.jpg")
    report = feedline.check(
        sorted(tmp_path.iterdir()), max_record_bytes=len(JPEG) + len(PNG), max_pixels=45 * 67
    )
    assert [os.path.basename(path) for path, _ in report.bad] == ["0002", "a.wav", "pipe.jpg"]
    assert report.summary["formats"] == {"JPEG": 2, "PNG": 1}
    assert "max_pixels" in feedline.check(tmp_path / "0001", max_pixels=100).bad[0].cause


def test_arrays_are_judged_as_their_reader_judges_them(tmp_path):
    np.save(tmp_path / "large 1.npy", np.zeros((200, 200), np.float32))
    np.save(tmp_path / "small.npy", np.arange(3, dtype=">i2"))
    np.save(tmp_path / "objects.npy", np.array([None]))
    make(tmp_path, {"cut.npy": (tmp_path / "large 1.npy").read_bytes()[:-1], "page.npy": HTML})
    pipe, failures = build(lambda: fn.readers.numpy(file_root=tmp_path), 1), []
    for _ in range(5):
        try:
            pipe.run()
        except DataError as error:
            failures.append((error.source, error.cause))
    report = feedline.check(tmp_path)
    assert report.bad == failures and len(failures) == 3
    assert report.summary["formats"] == {"1-D int16 arrays": 1, "2-D float32 arrays": 1}
    report.write_clean_list(tmp_path / "clean.txt")
    (arrays,) = pull(build(lambda: fn.readers.numpy(file_list=tmp_path / "clean.txt"), 1), 3)
    assert [array.shape for array in arrays] == [(200, 200), (3,), (200, 200)]


def test_a_clean_list_keeps_captions(photos):
    captions = ['a 5" nail, rusty', "lost", "two\nlines\t7"]
    with open(photos / "all.csv", "w", newline="") as file:
        csv.writer(file).writerows(zip(["bee/a 1.jpg", "bee/b.jpg", "bee/c.jpg"], captions, strict=True))
    feedline.check(photos / "all.csv", label_type="text").write_clean_list(photos / "clean.txt")
    kept = samples(file_list=photos / "clean.txt", label_type="text")
    assert [bytes(label).decode() for _, label in kept] == captions[::2]


def test_files_on_a_server_are_checked(photos, tmp_path):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=photos)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        urls = [
            f"http://127.0.0.1:{server.server_port}/bee/{name}" for name in ("b.jpg", "c.jpg", "gone.jpg")
        ]
        try:
            report = feedline.check(urls)
        finally:
            server.shutdown()
    assert [path for path, _ in report.bad] == urls[::2]
    report.write_clean_list(tmp_path / "clean.txt")
    assert (tmp_path / "clean.txt").read_text() == f"{urls[1]} 1\n"


def test_a_circle_of_links_is_walked_once(photos):
    (photos / "cat/old/again").symlink_to(photos)
    assert feedline.check(photos).checked == 6


def test_names_stay_text_in_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, {"=1+1.jpg": b"", "\x1b[2J;=é.jpg": b""}))
    feedline.check(["=1+1.jpg", "\x1b[2J;=é.jpg"]).write_csv("bad.csv")
    with open("bad.csv", encoding="utf-8-sig", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["path", "'=1+1.jpg", "\\x1b[2J;=é.jpg"]


@pytest.mark.slow
@pytest.mark.parametrize("scans", [False, True])
def test_the_verdict_is_the_pipelines(tmp_path, monkeypatch, scans):
    monkeypatch.setattr(run, "_FILES_PER_SCANNER", 0 if scans else 10**9)
    rng = random.Random(0)
    clean = [
        JPEG,
        PNG,
        save(picture(), progressive=True),
        save(picture(), restart_marker_blocks=2, subsampling=0),
    ]

    def scrambled(data):
        at = rng.randrange(len(data))
        return data[:at] + rng.randbytes(1) + data[at + rng.choice([0, 1, 1, 40]) :]

    changes = [bytes, cut, zero_tail, lambda data: data[:-2], *[scrambled] * 8]
    make(tmp_path, {f"c/{n:03}.jpg": rng.choice(changes)(rng.choice(clean)) for n in range(600)})
    pipe = build(lambda: fn.decoders.image(fn.readers.file(file_root=tmp_path)[0]), 1, max_pixels=1 << 20)
    failures = []
    for _ in range(600):
        try:
            pipe.run()
        except DataError as error:
            failures.append((error.source, error.cause))
    report = feedline.check(tmp_path, processes=2, max_pixels=1 << 20)
    assert report.bad == failures and 100 < len(failures) < 500
    assert (report.summary["height"]["median"], report.summary["width"]["median"]) == (45, 67)


# In the workers, a codec that crashes on one size of image and spins, holding the GIL, on another.
FAULTY_CODEC = """
import ctypes, os, re
from feedline._codecs.stills import png
sound = png.decode
def decode(data, info, output_type):
    if info.width == 13:
        ctypes.string_at(0)
    if info.width == 17:
        open(os.environ["STALLED"], "w").close()
        re.match("(a*)*b", "a" * 99)
    return sound(data, info, output_type)
png.decode = decode
"""


@pytest.mark.slow
def test_a_file_that_crashes_or_stalls_a_codec_is_reported_and_the_check_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "_PROGRAM", FAULTY_CODEC + supervisor._PROGRAM)
    monkeypatch.setenv("STALLED", os.devnull)
    make(tmp_path, {f"c/{width:02}.png": save(picture(4, width), "PNG") for width in range(1, 41)})
    report = feedline.check(tmp_path, timeout=1)
    assert [(path[-6:], cause[:22]) for path, cause in report.bad] == [
        ("13.png", "crashed the decoder (S"),
        ("17.png", "stalled: no result wit"),
    ]
    assert report.summary["formats"] == {"PNG": 38} and not psutil.Process().children()


def test_a_worker_that_cannot_start_is_an_error_and_no_verdict(photos, monkeypatch):
    monkeypatch.setattr(supervisor, "_PROGRAM", "import not_installed")
    with pytest.raises(RuntimeError, match=r"could not start.*not_installed"):
        feedline.check(photos)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a worker that holds the GIL")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_the_check(tmp_path, ending):
    make(tmp_path, {"a.png": save(picture(4, 17), "PNG")})
    program = (
        "import signal, sys, feedline; from feedline._check import supervisor;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "supervisor._PROGRAM = sys.argv[1] + supervisor._PROGRAM; feedline.check('a.png')"
    )
    env = {**os.environ, "STALLED": "stalled"}
    command = [sys.executable, "-c", program, FAULTY_CODEC]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.DEVNULL) as parent:
        while not (tmp_path / "stalled").exists() and parent.poll() is None:
            time.sleep(0.02)
        (worker,) = psutil.Process(parent.pid).children()
        parent.send_signal(getattr(signal, ending))
        parent.wait(10)
    if psutil.wait_procs([worker], timeout=2)[1] and worker.status() != psutil.STATUS_ZOMBIE:
        worker.kill()
        pytest.fail("the worker was still running")
