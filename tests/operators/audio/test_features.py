"""Spectra, and what is computed from them."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st

from feedline import DataError, fn
from tests.support.pipelines import apply, arrays, dali
from tests.support.sounds import voice

WAVES = [voice(length, seed=length)[:, 0] for length in (700, 4001, 16000)]
SPECTRA = [np.random.default_rng(width).random((129, width), np.float32) ** 4 for width in (1, 7, 45)]
CUBES = [spectrum[:126].reshape(3, 42, -1) for spectrum in SPECTRA]


def assert_close(got, want, error=2e-5):
    for a, b in zip(got, want, strict=True):
        assert a.shape == b.shape and a.dtype == np.float32
        np.testing.assert_allclose(a, b, rtol=0, atol=error * np.abs(b).max())


@pytest.mark.dali
@pytest.mark.parametrize(
    "name, samples, layout, options",
    [
        ("spectrogram", WAVES, "", {}),
        ("spectrogram", WAVES, "", {"nfft": 512, "window_length": 321, "window_step": 160, "layout": "tf"}),
        ("spectrogram", WAVES, "", {"window_length": 400, "center_windows": False, "power": 1}),
        ("spectrogram", WAVES, "", {"window_length": 441, "window_step": 100, "reflect_padding": False}),
        ("spectrogram", [WAVES[0][:50, None]], "", {"window_length": 256, "window_step": 5}),
        ("spectrogram", WAVES, "", {"window_length": 4, "window_fn": [1, 2, 3, 4], "nfft": 30}),
        ("power_spectrum", SPECTRA[1:], "ab", {}),
        ("power_spectrum", CUBES, "", {"axis": 1, "nfft": 64, "power": 1}),
        ("mel_filter_bank", SPECTRA, "ft", {}),
        (
            "mel_filter_bank",
            CUBES,
            "",
            {"nfilter": 10, "sample_rate": 16000, "freq_low": 1200, "freq_high": 7000},
        ),
        (
            "mel_filter_bank",
            [each.T.copy() for each in SPECTRA],
            "tf",
            {"mel_formula": "htk", "normalize": False, "nfilter": 20},
        ),
        ("to_decibels", [*SPECTRA, SPECTRA[1] * 0, -SPECTRA[1]], "ft", {}),
        ("to_decibels", SPECTRA, "", {"multiplier": 20, "reference": 0.3, "cutoff_db": -60}),
        ("mfcc", SPECTRA, "ft", {}),
        ("mfcc", CUBES, "", {"dct_type": 1, "axis": 1, "n_mfcc": 99}),
        ("mfcc", SPECTRA, "", {"normalize": True, "lifter": 22}),
        *(
            ("mfcc", SPECTRA, "", {"dct_type": kind, "normalize": on})
            for kind in (3, 4)
            for on in (False, True)
        ),
    ],
)
def test_same_as_dali(name, samples, layout, options):
    ours = apply(lambda lib, x: getattr(lib.fn, name)(x, **options), samples, layout)
    theirs = apply(lambda lib, x: getattr(lib.fn, name)(x, **options), samples, layout, dali())
    assert ours.layout() == theirs.layout()
    assert_close(arrays(ours), arrays(theirs))


WITH_LIBROSA = """
import sys, unittest.mock, numpy as np
sys.modules["numba"] = unittest.mock.MagicMock()  # librosa would compile for a minute, and nothing that is used here
import librosa
power = abs(librosa.stft(np.load(sys.argv[1]), n_fft=512, hop_length=160, win_length=400, pad_mode="reflect")) ** 2
mel = librosa.filters.mel(sr=16000, n_fft=512, n_mels=40) @ power
decibels = librosa.power_to_db(mel, ref=np.max, amin=1e-20)
np.savez(sys.argv[2], power, mel, decibels, librosa.feature.mfcc(S=decibels, n_mfcc=13, lifter=22))
"""


@pytest.mark.slow
def test_same_as_librosa(tmp_path):
    pytest.importorskip("librosa")

    def features(_, wave):
        power = fn.spectrogram(
            wave, nfft=512, window_length=400, window_step=160, window_fn=np.hanning(401)[:-1]
        )
        mel = fn.mel_filter_bank(power, sample_rate=16000, nfilter=40)
        decibels = fn.to_decibels(mel, cutoff_db=-80)
        return power, mel, decibels, fn.mfcc(decibels, n_mfcc=13, normalize=True, lifter=22)

    np.save(tmp_path / "in.npy", WAVES[2])
    subprocess.run(
        [sys.executable, "-c", WITH_LIBROSA, tmp_path / "in.npy", tmp_path / "out.npz"], check=True
    )
    with np.load(tmp_path / "out.npz") as want:
        assert_close([arrays(batch)[0] for batch in apply(features, WAVES[2:])], want.values(), 1e-4)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(1, 300),
    st.integers(1, 50),
    st.integers(0, 14),
    st.integers(1, 40),
    st.sampled_from(["ft", "tf"]),
)
def test_a_spectrogram_is_the_transform_of_each_window(length, width, extra, step, layout):
    wave = np.random.default_rng(length).normal(size=length).astype(np.float32)
    options = {"window_length": width, "nfft": width + extra, "window_step": step, "layout": layout}
    padded = np.pad(wave.astype(float), (width // 2, width), "reflect")
    frames = np.stack([padded[at : at + width] for at in range(0, length + 1, step)])
    want = (
        abs(scipy.fft.rfft(frames * np.sin(np.pi * (np.arange(width) + 0.5) / width) ** 2, width + extra))
        ** 2
    )
    got = arrays(apply(lambda _, x: fn.spectrogram(x, **options), [wave]))
    assert_close(got, [want.T if layout == "ft" else want])


def test_decibels_hold_over_the_whole_range_of_floats():
    values = np.float32([1e-42, 1e-35, 0.70710677, 1, 3e38, np.inf])
    (got,) = arrays(apply(lambda _, x: fn.to_decibels(x, reference=1, cutoff_db=-999), [values]))
    np.testing.assert_allclose(got, 10 * np.log10(values.astype(float)), rtol=1e-6)


def test_features_can_be_cropped_padded_and_transposed():
    def features(_, wave):
        mel = fn.to_decibels(fn.mel_filter_bank(fn.spectrogram(wave), nfilter=8))
        return fn.transpose(fn.pad(mel[2:, 1:]), perm=[1, 0])

    whole = arrays(
        apply(lambda _, x: fn.to_decibels(fn.mel_filter_bank(fn.spectrogram(x), nfilter=8)), WAVES)
    )
    want = [np.pad(each[2:, 1:], [(0, 0), (0, 63 - each.shape[1])]).T for each in whole]
    np.testing.assert_array_equal(arrays(apply(features, WAVES)), want)


@pytest.mark.parametrize(
    "name, sample, options, error, words",
    [
        ("spectrogram", voice(900, 2), {}, ValueError, "downmix=True"),
        ("spectrogram", WAVES[0][:0], {}, DataError, "0 samples"),
        ("spectrogram", WAVES[0], {"window_length": 701, "center_windows": False}, DataError, "too few"),
        ("spectrogram", WAVES[0], {"nfft": 256}, ValueError, "nfft must be at least 512"),
        ("spectrogram", WAVES[0], {"window_step": 0}, ValueError, "window_step"),
        ("spectrogram", WAVES[0], {"window_fn": [1, 2]}, ValueError, "window_fn"),
        ("spectrogram", WAVES[0], {"nfft": 1 << 24, "window_step": 1}, ValueError, "max_record_bytes"),
        ("power_spectrum", WAVES[0], {"power": 3}, ValueError, "power"),
        ("power_spectrum", np.ones((99, 2), np.float32), {"nfft": 1 << 24}, ValueError, "max_record_bytes"),
        ("mel_filter_bank", np.ones((2, 10**5), np.float32), {"nfilter": 10**4}, ValueError, "max_record"),
        ("mel_filter_bank", SPECTRA[0], {"freq_high": 1e5}, ValueError, "freq_high"),
        ("mel_filter_bank", SPECTRA[0], {"nfilter": 10**9}, ValueError, "weights"),
        ("to_decibels", SPECTRA[0], {"reference": 0}, ValueError, "reference"),
        ("mfcc", SPECTRA[0], {"axis": 2}, ValueError, "axis"),
        ("mfcc", SPECTRA[0], {"dct_type": 1, "normalize": True}, ValueError, "orthonormal"),
    ],
)
def test_errors(name, sample, options, error, words):
    with pytest.raises(error, match=words):
        apply(lambda _, x: getattr(fn, name)(x, **options), [sample])


@pytest.mark.parametrize("axis, nfft", [(0, 16), (-1, 6), (1, None)])
def test_spectra_are_scipys_whether_or_not_the_samples_have_one_shape(axis, nfft):
    alike = np.random.default_rng(0).random((2, 5, 9), np.float32)
    for batch in (list(alike), [alike[0], alike[1, :3]]):
        got = arrays(apply(lambda _, x: fn.power_spectrum(x, nfft=nfft, axis=axis), batch))
        for one, signal in zip(got, batch, strict=True):
            np.testing.assert_allclose(one, np.abs(scipy.fft.rfft(signal, nfft, axis)) ** 2, atol=1e-4)
