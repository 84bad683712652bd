"""CPU time per utterance, beside DALI: `python benchmarks/audio.py [FOLDER OF FLAC OR WAV FILES]`."""

import io
import sys
import time
from pathlib import Path

import numpy as np
import nvidia.dali
import soundfile

import feedline

BATCH, RUNS, ROUNDS = 32, 6, 3


def made_up_speech(seed):
    """Six seconds of coloured noise that swells and fades, which FLAC compresses about as well as speech."""
    noise = np.convolve(np.random.default_rng(seed).normal(size=96000), 0.8 ** np.arange(20), "same")
    soundfile.write(
        file := io.BytesIO(), 0.02 * noise * np.sin(np.arange(96000) / 2000), 16000, format="FLAC"
    )
    return file.getvalue()


def decode(fn, data):
    return fn.decoders.audio(data, downmix=True)[0]


def resample(fn, data):
    return fn.decoders.audio(data, downmix=True, sample_rate=22050)[0]


def log_mel(fn, data, nfft=512):
    wave = fn.preemphasis_filter(decode(fn, data))
    power = fn.spectrogram(wave, nfft=nfft, window_length=320, window_step=160)
    mel = fn.to_decibels(fn.mel_filter_bank(power, sample_rate=16000, nfilter=80))
    return fn.pad(fn.normalize(mel, axes=[1]))


def log_mel_400(fn, data):
    return log_mel(fn, data, 400)


def cost(library, recipe, files):
    def graph():
        return recipe(library.fn, library.fn.external_source(lambda: files))

    options = {"batch_size": len(files), "num_threads": 2, "device_id": None, "prefetch_queue_depth": 1}
    pipe, best = library.pipeline_def(graph, exec_async=False, exec_pipelined=False, **options)(), np.inf
    pipe.run()
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(RUNS):
            pipe.run()
        best = min(best, time.process_time() - start)
    return best / RUNS / len(files)


def main():
    if sys.argv[1:]:
        contents = [path.read_bytes() for path in sorted(Path(sys.argv[1]).iterdir())[:BATCH]]
    else:
        contents = list(map(made_up_speech, range(BATCH)))
    files = [np.frombuffer(each, np.uint8) for each in contents]
    for recipe in decode, resample, log_mel, log_mel_400:
        ours, theirs = (cost(library, recipe, files) for library in (feedline, nvidia.dali))
        print(
            f"{recipe.__name__:12} {ours * 1e3:6.2f} ms   DALI {theirs * 1e3:6.2f} ms   {theirs / ours:4.1f}x"
        )


if __name__ == "__main__":
    main()
