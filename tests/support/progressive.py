"""A progressive JPEG encoder after annex G of ITU T.81, for the scans that libraries do not write."""

import numpy as np

# A scan is (components, first, last, the bit before, the bit).
SCRIPTS = {
    "bands only": [
        ("012", 0, 0, 0, 0),
        ("0", 1, 5, 0, 0),
        ("1", 1, 63, 0, 0),
        ("2", 1, 63, 0, 0),
        ("0", 6, 63, 0, 0),
    ],
    "luma apart": [
        *[("0", 0, 0, 0, 2), ("12", 0, 0, 0, 1), ("0", 1, 8, 0, 3), ("0", 9, 63, 0, 3), ("2", 1, 63, 0, 0)],
        *[("0", 0, 0, 2, 1), ("0", 1, 63, 3, 2), ("1", 1, 63, 0, 1), ("0", 1, 63, 2, 1), ("1", 1, 63, 1, 0)],
        *[("01", 0, 0, 1, 0), ("2", 0, 0, 1, 0), ("0", 1, 63, 1, 0)],
    ],
    "narrow bands": [
        *[(component, 0, 0, 0, 0) for component in "210"],
        *[(component, 1, 63, 0, 1) for component in "012"],
        *[(component, *band, 1, 0) for component in "012" for band in ((63, 63), (1, 1), (2, 62))],
    ],
}
_DC_COUNTS = [0, *[1] * 12, 0, 0, 0]
_AC_COUNTS = [0, 1, 1, 2, 2, 4, 8, *[16] * 8, 30]
_AC_SYMBOLS = [run << 4 | size for run in range(16) for size in range(11)]


def segment(marker, content):
    return bytes([0xFF, marker, *(len(content) + 2).to_bytes(2), *content])


def _codes(counts, symbols):
    codes, code, symbols = {}, 0, iter(symbols)
    for length, count in enumerate(counts, 1):
        codes |= {next(symbols): f"{code + n:0{length}b}" for n in range(count)}
        code = code + count << 1
    return codes


def _with_value(codes, run, value):
    size = abs(value).bit_length()
    return codes[run << 4 | size] + (f"{(value - (value < 0)) % (1 << size):0{size}b}" if size else "")


def _dc_bits(units, codes, before, shift):
    predictors = {}
    for component, block in (each for unit in units for each in unit):
        value = block[0] >> shift
        yield str(value & 1) if before else _with_value(codes, 0, value - predictors.get(component, 0))
        predictors[component] = value


def _ac_bits(units, codes, first, last, before, shift):
    ended, held = 0, ""  # blocks with nothing more that is new, and their correction bits

    def end_run():
        nonlocal ended, held
        bits = codes[ended.bit_length() - 1 << 4] + f"{ended:b}"[1:] + held if ended else ""
        ended, held = 0, ""
        return bits

    for ((_, block),) in units:
        values = [(abs(each) >> shift) * (1 if each > 0 else -1) for each in block[first : last + 1]]
        is_new = [abs(value) == 1 if before else value != 0 for value in values]
        run, corrections = 0, ""
        for place, value in enumerate(values):
            while value and run > 15 and any(is_new[place:]):
                yield end_run() + codes[0xF0] + corrections
                run, corrections = run - 16, ""
            if is_new[place]:
                yield end_run() + _with_value(codes, run, value) + corrections
                run, corrections = 0, ""
            elif value:
                corrections += str(value & 1)
            else:
                run += 1
        if not is_new[-1]:
            ended, held = ended + 1, held + corrections
        if ended == 32767:
            yield end_run()
    yield end_run()


def _units(planes, samplings, components, height, width):
    """Lists of (component, block)."""
    if len(components) == 1:
        (n,), (across, down) = components, samplings[0]
        rows, columns = (
            -(-height * samplings[n][1] // (8 * down)),
            -(-width * samplings[n][0] // (8 * across)),
        )
        return [[(n, planes[n][y][x])] for y, x in np.ndindex(rows, columns)]
    return [
        [
            (n, planes[n][row * samplings[n][1] + y][column * samplings[n][0] + x])
            for n in components
            for y, x in np.ndindex(samplings[n][::-1])
        ]
        for row, column in np.ndindex(len(planes[1]), len(planes[1][0]))
    ]


def _blocks(rng, shape):
    """Some are empty, some sparse, and some have no zeros even in their first scan."""
    share = rng.choice([0, 0, 0.05, 0.5, 1], (*shape, 1))
    sizes = rng.integers(1, 12, (*shape, 64)) + 8 * (rng.random((*shape, 1)) < 0.3)
    blocks = sizes * rng.choice([-1, 1], sizes.shape) * (rng.random(sizes.shape) < share)
    blocks[..., 0] = rng.integers(-600, 600, shape)
    return blocks.tolist()


def scripted(script, height, width, luma=(2, 2), restart=0, seed=0):
    """A file of random coefficients, with other Huffman codes in each scan. `luma` is None for grey."""
    rng, samplings = np.random.default_rng(seed), [luma, (1, 1), (1, 1)] if luma else [(1, 1)]
    rows, columns = -(-height // (8 * samplings[0][1])), -(-width // (8 * samplings[0][0]))
    planes = [_blocks(rng, (rows * down, columns * across)) for across, down in samplings]
    frame = [8, *height.to_bytes(2), *width.to_bytes(2), len(samplings)]
    frame += [field for n, (across, down) in enumerate(samplings) for field in (n + 1, across << 4 | down, 0)]
    data = b"\xff\xd8" + segment(0xDB, [0, *[1] * 64]) + segment(0xC2, frame)
    for number, (names, first, last, before, shift) in enumerate(script):
        if not (components := [n for n in map(int, names) if n < len(samplings)]):
            continue
        counts, symbols = (_AC_COUNTS, _AC_SYMBOLS) if first else (_DC_COUNTS, range(12))
        symbols, slot, interval = rng.permutation(symbols).tolist(), number % 4, restart * (number % 3)
        data += segment(0xC4, [bool(first) << 4 | slot, *counts, *symbols]) + segment(
            0xDD, interval.to_bytes(2)
        )
        fields = [field for n in components for field in (n + 1, slot * 0x11)]
        data += segment(0xDA, [len(components), *fields, first, last, before << 4 | shift])
        units, codes = _units(planes, samplings, components, height, width), _codes(counts, symbols)
        for count, start in enumerate(range(0, len(units), interval or len(units))):
            part = units[start : start + (interval or len(units))]
            bits = "".join(
                _ac_bits(part, codes, first, last, before, shift)
                if first
                else _dc_bits(part, codes, before, shift)
            )
            bits += "1" * (-len(bits) % 8)
            data += bytes([0xFF, 0xD0 + (count - 1) % 8]) * (count > 0)
            data += int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    return data + b"\xff\xd9"
