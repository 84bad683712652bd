"""A clip's sound is that of its time, whatever the file's clock does."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from feedline._codecs.video.index import build_index
from feedline._codecs.video.sound import read_sound
from tests.support.videos import H264, LIMIT, picture, record


def pitches(path, first, tenths):
    """Of each tenth of a second from that frame, in hertz; 0 for silence."""
    sound = read_sound(str(path), build_index(str(path), LIMIT), first, 800 * tenths, 8000, LIMIT)
    spectra = np.abs(np.fft.rfft(sound.reshape(-1, 800) * np.hanning(800), 8000))
    return spectra.argmax(axis=1) * (spectra.max(axis=1) > 1)


def copy(source, path, keeps):
    with av.open(source) as old, av.open(str(path), "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in old.demux():
            if packet.size and keeps(packet.stream.type, packet.pts * packet.time_base):
                packet.stream = streams[packet.stream.index]
                new.mux(packet)
    return path


def test_a_gap_is_silence_and_shifts_nothing(tmp_path):
    whole = record(tmp_path / "a.mkv", range(50), audio="aac")
    path = copy(whole, tmp_path / "b.mkv", lambda kind, time: kind == "video" or not 0.4 < time < 1)
    found = pitches(path, 0, 15)
    assert not found[5:9].any()
    np.testing.assert_allclose(found[11:], 500 + 400 * (np.arange(11, 15) / 10 + 0.05), atol=16)


def test_a_copy_that_starts_between_key_frames(tmp_path):
    whole = record(tmp_path / "a.mp4", range(75), audio="aac", **H264, g="25")
    path = copy(whole, tmp_path / "b.mp4", lambda _, time: time > 0.3)
    np.testing.assert_allclose(pitches(path, 0, 2), [920, 960], atol=16)


def test_joined_recordings_whose_clock_starts_anew(tmp_path):
    part = Path(record(tmp_path / "a.ts", range(50), audio="mp2", **H264)).read_bytes()
    (path := tmp_path / "b.ts").write_bytes(2 * part)
    np.testing.assert_allclose(pitches(path, 75, 2), [920, 960], atol=16)


def test_a_broadcast_that_changes_its_channels(tmp_path):
    with open(path := tmp_path / "a.ts", "wb") as whole:
        for second, layout in enumerate(["5.1", "stereo"]):
            with av.open(whole, "w", "mpegts") as file:
                video = file.add_stream("mpeg2video", 25, width=48, height=32)
                sound = file.add_stream("ac3", 48000, layout=layout)
                wave = np.sin(np.arange(48000, dtype="f4") * (2 * np.pi / 48 * (1 + second))) / 2
                frame = av.AudioFrame.from_ndarray(
                    np.tile(wave, (sound.codec_context.channels, 1)), "fltp", layout
                )
                frame.sample_rate, frame.time_base, frame.pts = (
                    48000,
                    Fraction(1, 48000),
                    48000 * (1 + second),
                )
                for number in range(25):
                    image = av.VideoFrame.from_ndarray(picture(32, 48, number))
                    image.pts = 25 * (1 + second) + number
                    file.mux(video.encode(image))
                file.mux(video.encode() + sound.encode(frame) + sound.encode())
    assert pitches(path, 0, 19)[[3, 16]].tolist() == [1000, 2000]
