import re
import sys

import numpy as np
import pytest

import feedline
from feedline import DataError, fn, types
from tests.support.pipelines import apply, arrays, assert_same_as_dali, build, feed, ints, pull
from tests.support.sounds import as_samples, decoded, muxed, voice, written

WAVE = voice(40000, 2)
WAV, FLAC, MP3 = written(WAVE), written(WAVE, "FLAC"), written(WAVE, "MP3")
ID3 = b"ID3\3\0\0\0\0\1\0" + bytes(128)
WAV_24, RF64 = written(WAVE, "WAV", "PCM_24"), written(WAVE, "RF64")
WAV_32 = written(WAVE, "WAV", "PCM_32")
FLAC_32 = muxed(WAVE, "flac", "flac", format_name="s32", strict="experimental", bits_per_raw_sample="32")
FILES = {  # with the largest mean error
    "wav": (WAV, 1e-4),
    "wav 8": (written(WAVE, "WAV", "PCM_U8"), 1e-2),
    "wav 24": (written(WAVE, "WAVEX", "PCM_24"), 1e-6),
    "wav 24 padded to 32": (WAV_32[:34] + bytes([24, 0]) + WAV_32[36:], 1e-6),
    "wav float": (written(WAVE, "WAVEX", "FLOAT"), 0),
    "wav from a pipe": (WAV[:4] + b"\xff" * 4 + WAV[8:40] + b"\xff" * 4 + WAV[44:], 1e-4),
    "wav never closed": (WAV[:4] + bytes(4) + WAV[8:40] + bytes(4) + WAV[44:], 1e-4),
    "wav with notes": (WAV[:36] + b"note\3\0\0\0abc\0" + WAV[36:] + b"LIST\4\0\0\0INFO", 1e-4),
    "wav 24 never closed": (WAV_24[:4] + bytes(4) + WAV_24[8:40] + bytes(4) + WAV_24[44:], 1e-6),
    "wav with a tag": (ID3 + WAV_24, 1e-6),
    "wav big-endian": (written(WAVE, endian="BIG"), 1e-4),
    "wav a-law": (written(WAVE, "WAV", "ALAW"), 1e-2),
    "rf64": (RF64, 1e-4),
    "rf64 from a pipe": (RF64[:20] + bytes(24) + RF64[44:], 1e-4),
    "bw64": (b"BW64" + RF64[4:], 1e-4),
    "wave64": (written(WAVE, "W64"), 1e-4),
    "au": (written(WAVE, "AU"), 1e-4),
    "sphere": (written(WAVE, "NIST"), 1e-4),
    "aiff": (written(WAVE, "AIFF"), 1e-4),
    "flac": (FLAC, 1e-4),
    "flac with tags": (ID3 + FLAC + b"TAG" + bytes(125), 1e-4),
    "flac from a pipe": (FLAC[:22] + bytes(4) + FLAC[26:], 1e-4),
    "flac with padded tags": (ID3 + ID3 + bytes(20) + FLAC, 1e-4),
    "flac 32": (FLAC_32, 1e-7),
    "flac in ogg": (muxed(WAVE, "ogg", "flac"), 1e-4),
    "vorbis": (written(WAVE, "OGG"), 2e-2),
    "opus": (written(WAVE, "OGG", "OPUS"), 2e-2),
    "mp3": (MP3, 2e-2),
    "mp3 with tags": (ID3 + MP3 + b"TAG" + bytes(125), 2e-2),
    "mp3 with padded tags": (MP3 + bytes(100), 2e-2),
    "mp3 with lyrics in a tag": (MP3 + b"LYRICSBEGININD0000211000021LYRICS200TAG" + bytes(125), 2e-2),
    "caf": (written(WAVE, "CAF"), 1e-4),
    "flac in wav": (muxed(WAVE, "wav", "flac"), 1e-4),
    "m4a": (muxed(WAVE, "ipod", "aac"), 2e-2),
    "alac": (muxed(WAVE, "ipod", "alac"), 1e-4),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_signal(name, capfd):
    content, error = FILES[name]
    for dtype, full in (types.FLOAT, 1), (types.INT16, 2**15), (types.INT32, 2**31):
        (wave,), rates = decoded(content, dtype=dtype)
        assert (wave.shape, rates) == (WAVE.shape, [16000])
        assert np.abs(wave / full - WAVE).mean() <= error + (full > 1) * 3e-5
    assert capfd.readouterr() == ("", "")


def test_chained_ogg_streams_all_come():
    (wave,), _ = decoded(written(WAVE[:25000], "OGG") + written(WAVE[25000:], "OGG"))
    assert abs(len(wave) - len(WAVE)) <= 2048 and np.abs(wave[:25000] - WAVE[:25000]).mean() < 2e-2


def test_chained_ogg_streams_may_have_one_serial_number():
    (wave,), _ = decoded(2 * FILES["vorbis"][0])
    assert abs(len(wave) - 2 * len(WAVE)) <= 2048 and np.abs(wave[: len(WAVE)] - WAVE).mean() < 2e-2


@pytest.mark.parametrize("dtype", [types.FLOAT, types.INT16])
def test_joined_flac_files_are_refused(dtype):
    with pytest.raises(DataError, match="several FLAC files"):
        decoded(2 * FLAC, dtype=dtype)


def test_a_cut_mp3_file_is_refused_though_its_header_counts_no_bytes():
    at = MP3.index(b"Xing")
    content = MP3[: at + 7] + b"\1" + MP3[at + 8 : at + 12] + bytes(108) + MP3[at + 120 :]
    assert len(decoded(content)[0][0]) >= len(WAVE)
    with pytest.raises(DataError, match="cut short"):
        decoded(content[: len(content) // 2])


def test_an_mp3_file_may_end_in_a_large_tag_but_not_be_interrupted():
    (wave,), _ = decoded(MP3 + b"APETAGEX" + b"cover" * 4000)
    assert np.abs(wave[: len(WAVE)] - WAVE).mean() < 2e-2
    with pytest.raises(DataError, match="damaged"):
        decoded(MP3[:3000] + b"x" * 900 + MP3[3900:])


def test_an_opus_stream_that_starts_late_is_not_shifted():
    wave = voice(96000)
    (found,), _ = decoded(muxed(wave, "ogg", "libopus", 48000, start=480000))
    assert np.abs(found - wave).mean() < 2e-2


def test_a_rate_that_changes_is_refused():
    with pytest.raises(DataError, match="changes on the way"):
        decoded(muxed(WAVE, "adts", "aac") + muxed(WAVE, "adts", "aac", 8000))


def test_a_cut_webm_file_is_refused():
    content = muxed(WAVE, "webm", "libopus")
    assert decoded(content)[1] == [48000]
    with pytest.raises(DataError, match="cut short"):
        decoded(content[: len(content) // 2])


def test_integers_are_the_same_whichever_library_reads_them():
    (whole,), _ = decoded(FLAC, dtype=types.INT16)
    np.testing.assert_array_equal(decoded(FILES["flac from a pipe"][0], dtype=types.INT16)[0][0], whole)


@pytest.mark.parametrize("name", [name for name in FILES if not re.search("pipe|never|tag", name)])
def test_a_cut_file_is_refused(name, capfd):
    content = FILES[name][0]
    for size in 0, 14, 40, len(content) * 3 // 5:
        with pytest.raises(DataError, match=r"cut short|empty"):
            decoded(content[:size])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name", ["wav 8", "rf64", "wave64", "au", "sphere", "aiff", "caf", "flac", "vorbis", "opus", "mp3", "m4a"]
)
@pytest.mark.filterwarnings("error")
def test_damage_is_a_data_error_or_harmless_and_always_quiet(name, capfd):
    content, rng = FILES[name][0], np.random.default_rng(0)
    for at in [*range(0, 64, 3), *rng.integers(0, len(content), 10), *-rng.integers(5, 900, 10)]:
        try:
            (wave,), _ = decoded(content[:at] + rng.bytes(4) + content[at + 4 :])
        except DataError:
            continue
        assert wave.ndim == 2
    assert capfd.readouterr() == ("", "")


def test_other_files_are_refused():
    for content in b"<!DOCTYPE html>", b"#EXTM3U\n#EXTINF:1,\nother.mp3\n":
        with pytest.raises(DataError, match="not WAV, FLAC"):
            decoded(content)


def test_too_long_a_sound_is_refused():
    with pytest.raises(DataError, match="max_record_bytes"):
        decoded(FLAC[:21] + bytes([FLAC[21] | 15]) + b"\xff" * 4 + FLAC[26:])
    with pytest.raises(DataError, match="max_record_bytes"):
        decoded(WAV, sample_rate=1e12)
    for content in WAV, FLAC, MP3:
        with pytest.raises(DataError, match="max_record_bytes=200000"):
            apply(lambda _, x: fn.decoders.audio(x)[0], as_samples(content), max_record_bytes=200000)


def test_a_bad_file_can_be_skipped_and_check_finds_it(tmp_path):
    contents = {
        "a.flac": FLAC,
        "b.flac": FLAC[:-99],
        "c.mp3": MP3,
        "d.m4a": FILES["m4a"][0],
        "e.wav": b"Not found",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    paths = [str(tmp_path / name) for name in contents]

    def graph():
        data, label = fn.readers.file(files=paths)
        return fn.decoders.audio(data)[0], label

    with pytest.raises(DataError, match=r"b\.flac"):
        build(graph, 5).run()
    waves, labels = pull(build(graph, 5, on_error="skip"))
    assert set(ints(labels)) == {0, 2, 3} and {wave.shape for wave in waves} == {WAVE.shape}
    report = feedline.check(paths)
    assert [path for path, _ in report.bad] == [paths[1], paths[4]]
    assert report.summary["formats"] == {"FLAC": 1, "MP3": 1, "M4A": 1}


def test_each_sample_may_have_its_own_rate():
    def decode(_, data):
        return tuple(fn.decoders.audio(data, sample_rate=feed(np.float32([0, 8000, 22050])), downmix=True))

    waves, rates = apply(decode, as_samples(FLAC, FLAC, WAV))
    assert waves.shape() == [(40000,), (20000,), (55125,)] and ints(arrays(rates)) == [16000, 8000, 22050]
    np.testing.assert_allclose(arrays(waves)[1], WAVE.mean(axis=1)[::2], atol=1e-4)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(ModuleNotFoundError, match=r"feedline\[audio\]"):
        decoded(WAV)


@pytest.mark.dali
@pytest.mark.parametrize("dtype, step", [("FLOAT", 2**-15), ("INT16", 1), ("INT32", 2**16)])
@pytest.mark.parametrize(
    "options",
    [{}, {"downmix": True}, {"sample_rate": 22050}, {"sample_rate": 8000, "downmix": True, "quality": 0}],
)
def test_same_as_dali(dtype, step, options):
    def decode(lib, data):
        return tuple(lib.fn.decoders.audio(data, dtype=getattr(lib.types, dtype), **options))

    short = voice(3000, 3)
    contents = WAV, FLAC, written(short[:, 0], "FLAC", "PCM_24"), written(short, "WAV", "PCM_24", 44100)
    steps = 10 if "sample_rate" in options else len(options)  # DALI adds positions up in float32
    assert_same_as_dali(decode, as_samples(*contents), atol=step * steps)
