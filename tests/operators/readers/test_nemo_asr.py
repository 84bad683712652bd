import json

import numpy as np
import pytest

import feedline
from feedline import DataError, fn
from tests.support.pipelines import build, dali, ints, pull
from tests.support.sounds import voice, written

WAVE = voice(16000, 2)
ENTRIES = [{"audio_filepath": "a.flac", "text": "grüß dich", "duration": 0.25}, {"audio_filepath": "a.wav"}]
LINES = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in ENTRIES)


@pytest.fixture
def manifest(tmp_path):
    for suffix in "wav", "flac", "mp3":
        (tmp_path / f"a.{suffix}").write_bytes(written(WAVE, suffix.upper()))

    def write(content):
        content = "\n".join(map(json.dumps, content)) if isinstance(content, list) else content
        (tmp_path / "manifest.json").write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / "manifest.json")

    return write


def read(path, count=2, library=feedline, **options):
    return pull(
        build(
            lambda: tuple(library.fn.readers.nemo_asr(manifest_filepaths=[path], **options)), count, library
        )
    )


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("0.25", '"0.25"'),
        json.dumps(ENTRIES, indent=2),
    ],
    ids=["plain", "windows", "utf-16", "quoted number", "array"],
)
def test_manifests_as_people_save_them(manifest, content):
    waves, rates, texts = read(manifest(content))
    assert ints(rates) == [16000] * 2 and [text.tobytes().decode() for text in texts] == ["grüß dich", ""]
    for wave, length in zip(waves, (4000, 16000), strict=True):
        np.testing.assert_allclose(wave, WAVE[:length].mean(axis=1), atol=1e-4)


def test_the_other_keys_and_paths_that_nemo_takes(manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.txt").write_text("from a file\n")
    entries = [
        {"audio_filename": ".\\a.wav", "text_filepath": "a.txt"},
        {"audio_filepath": "~/a.flac", "normalized_text": "one"},
        {"audio_filepath": "a.wav", "text": "1", "normalized_text": "one"},
    ]
    waves, _, texts = read(manifest(entries), 3)
    assert [text.tobytes() for text in texts] == [b"from a file", b"one", b"1"]
    assert [len(wave) for wave in waves] == [16000] * 3


def test_parts_of_recordings(manifest):
    entries = [
        {"audio_filepath": f"a.{suffix}", "offset": 0.5, "duration": 0.25}
        for suffix in ("wav", "flac", "mp3")
    ]
    waves, _ = read(manifest(entries), 3, downmix=False, read_text=False)
    np.testing.assert_allclose(waves, [WAVE[8000:12000]] * 3, atol=0.05)


@pytest.mark.dali
@pytest.mark.parametrize("offset", [0, 0.50007])
@pytest.mark.parametrize(
    "options", [{}, {"min_duration": 0.25, "max_duration": 2, "sample_rate": 8000, "downmix": False}]
)
def test_same_as_dali(manifest, tmp_path, monkeypatch, offset, options):
    monkeypatch.chdir(tmp_path)
    parts = [
        {"audio_filepath": "a.wav", "offset": offset, "duration": each} for each in (0.10007, 0.25, 2, 3)
    ]
    path = manifest([*parts, *ENTRIES[: 1 if options else 2]])
    ours, theirs = (read(path, 6, library, read_idxs=True, **options) for library in (feedline, dali()))
    for got, want in zip(sum(ours, []), sum(theirs, []), strict=True):  # noqa: RUF017
        np.testing.assert_allclose(got, want, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    "content, words",
    [
        (LINES + '{"audio_filepath": "a.w', "line 3, column 20: not JSON"),
        (LINES + '{"path": "a.wav"}', "line 3: audio_filepath"),
        (LINES.replace("0.25", '"0,25"'), "line 1: duration"),
        (LINES.encode("cp1252"), "line 1: this is not UTF-8"),
        ("", "no utterances"),
        ([{"audio_filepath": "a.wav", "text_filepath": "gone.txt"}], r"line 1: .*gone\.txt: cannot be read"),
        (LINES.replace("a.wav", "gone.wav"), "gone.wav"),
        ([{"audio_filepath": "a.wav", "offset": 2}], r"a\.wav: offset=2\.0 is past the end"),
    ],
)
def test_errors(manifest, content, words):
    with pytest.raises(DataError, match=words):
        read(manifest(content))


def test_the_old_name_works(manifest):
    with pytest.warns(DeprecationWarning):
        pipe = build(
            lambda: fn.nemo_asr_reader(manifest_filepaths=manifest(LINES), normalize_text=False)[0], 2
        )
    assert pipe.run()[0].shape() == [(4000,), (16000,)]


def test_type_and_quality_are_the_decoders(manifest, tmp_path):
    options = {"dtype": feedline.types.INT16, "quality": 10.0, "sample_rate": 11025.0, "downmix": True}
    waves = read(manifest(ENTRIES[1:]), **options)[0]
    encoded = np.fromfile(tmp_path / "a.wav", np.uint8)
    (want,), _ = pull(build(lambda: tuple(fn.decoders.audio(encoded, **options)), 1))
    np.testing.assert_array_equal(waves[0], want, strict=True)
