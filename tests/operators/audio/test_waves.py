import numpy as np
import pytest

from feedline import fn
from tests.support.pipelines import apply, arrays, assert_same_as_dali, feed, ints
from tests.support.sounds import voice

WAVES = [voice(length, seed=length)[:, 0] for length in (2, 10, 1001, 5000)]


def full_range(wave, dtype):
    if dtype[0] == "f":
        return wave.astype(dtype)
    return (((wave + 1) / 2 if dtype[0] == "u" else wave) * np.iinfo(dtype).max).astype(dtype)


@pytest.mark.dali
@pytest.mark.parametrize(
    "border, given, wanted, error",
    [
        ("zero", "float32", "FLOAT", 1e-7),
        ("clamp", "int16", "INT16", 1),
        ("reflect", "float64", "FLOAT64", 1e-12),
    ],
)
def test_preemphasis_is_as_in_dali(border, given, wanted, error):
    def emphasise(lib, wave):
        factors = feed(np.float32([0.97, 0, 0.5, -0.2]), library=lib)
        return lib.fn.preemphasis_filter(
            wave, preemph_coeff=factors, border=border, dtype=getattr(lib.types, wanted)
        )

    assert_same_as_dali(emphasise, [full_range(wave, given) for wave in WAVES], "t", error)


def test_preemphasis_of_the_shortest_signals():
    got = apply(
        lambda _, x: fn.preemphasis_filter(x, border="reflect", preemph_coeff=0.5), [np.ones(0), np.ones(1)]
    )
    assert [wave.tolist() for wave in arrays(got)] == [[], [0.5]]


@pytest.mark.dali
@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize(
    "options", [{}, {"window_length": 16, "cutoff_db": -10}, {"window_length": 64, "reference_power": 100}]
)
def test_silence_is_found_as_in_dali(dtype, options):
    waves = [
        np.pad(wave, margins)
        for wave in WAVES[1:]
        for margins in ((0, 0), (3000, 0), (5, 4000), (2500, 2500))
    ]
    waves = [full_range(wave, dtype) for wave in [*waves, np.zeros(99, np.float32)]]
    if dtype == "float32" and not options:  # DALI's float32 sums drift by about -60 dB, the default cutoff
        options = {"cutoff_db": -40}
    assert_same_as_dali(
        lambda lib, x: tuple(lib.fn.nonsilent_region(x, **options)),
        waves[: -1 if "reference_power" in options else None],
    )


def test_silence_throughout_has_no_region():
    _, lengths = apply(
        lambda _, x: tuple(fn.nonsilent_region(x, reference_power=1)), [np.zeros(99), np.zeros(0)]
    )
    assert ints(arrays(lengths)) == [0, 0]


@pytest.mark.dali
@pytest.mark.parametrize(
    "options",
    [
        {"scale": 1.1},
        {"in_rate": 44100, "out_rate": 16000, "quality": 100},
        {"out_length": 777, "quality": 0},
    ],
)
def test_resampling_is_as_in_dali(options):
    for waves, layout in (WAVES, "t"), ([voice(900, 3)], ""):
        assert_same_as_dali(lambda lib, x: lib.fn.audio_resample(x, **options), waves, layout, 3e-4)


@pytest.mark.dali
@pytest.mark.parametrize("given", ["float32", "uint8", "int16", "uint32"])
@pytest.mark.parametrize("wanted, error", [("FLOAT", 1e-4), ("INT8", 1), ("UINT16", 2), ("INT32", 2**16)])
def test_resampling_converts_as_in_dali(given, wanted, error):
    def resample(lib, wave):
        return lib.fn.audio_resample(wave, scale=1.5, dtype=getattr(lib.types, wanted))

    assert_same_as_dali(resample, [full_range(WAVES[2], given)], atol=error)


def test_resampling_keeps_a_tone():
    tones = [np.sin(np.arange(4000, dtype=np.float32) / 10)] * 2
    got = arrays(apply(lambda _, x: fn.audio_resample(x, out_length=feed(np.int64([1500, 9000]))), tones))
    for wave, length in zip(got, (1500, 9000), strict=True):
        np.testing.assert_allclose(wave[99:-99], np.sin(np.arange(length) * 400 / length)[99:-99], atol=1e-3)


@pytest.mark.parametrize(
    "options, words",
    [
        ({}, "give either"),
        ({"in_rate": 1}, "give either"),
        ({"scale": 1, "out_length": 1}, "give either"),
        ({"scale": 0}, "above 0"),
        ({"out_length": -1}, "out_length"),
        ({"scale": 1e12}, "max_record_bytes"),
        ({"scale": 1, "quality": 101}, "quality"),
    ],
)
def test_resampling_errors(options, words):
    with pytest.raises(ValueError, match=words):
        apply(lambda _, x: fn.audio_resample(x, **options), WAVES)
