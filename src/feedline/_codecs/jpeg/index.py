"""The seek index: some of a file's checkpoints, kept under a hash of all its bytes.

A store is a file of entries, which only grows. They form a tree, in which each two bits of the hash choose
one of four links, and a writer links an entry only after writing it; so nobody ever takes a lock. An
entry counts only if its checksum, which covers the hash, is right. Any other is merely a fork in the tree.
"""

import os
from collections.abc import Sequence

from numba import types

from feedline._codecs.jpeg.job import Job, Stages
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import atomic_add, call, copy_bytes, i64, put_i64, put_u32, swap_if, u32
from feedline._kernels.records import Record
from feedline._kernels.vectors import Value, emitted

IS_AVAILABLE = hasattr(os, "pwrite")
PERCENT = 3  # of a file's size is the most that its entry takes
UNIT = 16  # bytes; links count in these
# A store starts with these, in bytes.
MAGIC, VERSION, USED, SEED, ROOT, STORE_HEAD = 0, 16, 24, 32, 48, 64
# An entry starts with its links. The checksum is taken with the hash in the place of links and checksum.
_TAG, _CHECKSUM, _STEP, _COUNT, CHECKPOINTS = 16, 24, 32, 36, 40
_SMALLEST, _DEPTH = 64, 32
FOUND, MISSING, NO_PLACE = range(3)

_seek = types.ExternalFunction("lseek", types.int64(types.int32, types.int64, types.int32))
_write = types.ExternalFunction("pwrite", types.int64(types.int32, types.int64, types.int64, types.int64))
_SEEK_END = 2

# Odd numbers without a pattern: the fractions of the square roots of the first primes.
_ODD = [int(prime**0.5 % 1 * 2**52) << 11 | 1365 for prime in (2, 3, 5, 7, 11, 13, 17, 19)]


class Store(Record):
    """How one pipeline sees a store, and what it has done with files."""

    base: int  # the mapping, which may reach past the end of the file; 0 if there is no store
    length: int
    descriptor: int
    budget: int  # 0 once it cannot grow
    seed: int = 2
    indexed: int
    unindexed: int


def checkpoint(bit: Value, fields: Sequence[Value]) -> Value:
    """The fields have 12 bits, in which 2048 stands for 0."""
    return bit << 36 | fields[0] | fields[1] << 12 | fields[2] << 24


@emitted
def open_checkpoint(word: Value) -> tuple[Value, ...]:
    """The position, and the three numbers that a decoder carries along."""
    return word >> 36 & (1 << 28) - 1, *((word >> 12 * n & 4095) - 2048 for n in range(3))


def _mix(first: Value, second: Value) -> Value:
    """Both halves of a 128-bit product, and its factors, so that a zero wipes out nothing."""
    wide = types.Integer("uint128")
    product = first.to(wide) * second.to(wide)
    return ((product >> 64).to(v.uint64) ^ product.to(v.uint64)) + (first ^ second << 1)


@emitted
def _digest(data: Value, size: Value, seed: Value, out: Value) -> None:
    """Sums products of the keyed halves of each word, with another key for each position."""
    odd, seeds = v.constant(_ODD, v.uint64), v.load(seed, v.uint64, 2)
    key = v.Variable(v.concatenate(*[seeds] * 4) * odd)
    products, sums = v.Variable(odd), v.Variable(odd.like(size))

    def absorb(at: Value) -> None:
        words = v.load(at, v.uint64, 8)
        key.value += odd
        keyed = words ^ key.value
        products.value += (keyed & 0xFFFFFFFF) * (keyed >> 32)
        sums.value += words

    last = data + size - 64
    with v.loop(data, last, 1024) as block:
        with v.loop(block, v.minimum(block + 1024, last), 64) as at:
            absorb(at)
        mixed = products.value + v.shuffle(sums.value, sums.value, [1, 0, 3, 2, 5, 4, 7, 6])
        products.value = (mixed ^ mixed >> 29) * (_ODD[0] >> 31 | 1)
    absorb(last)
    for half in range(2):
        total = seeds[half]
        for lane in range(8):
            total = _mix(total ^ products.value[lane], sums.value[lane] + _ODD[lane - half] + seeds[1 - half])
        v.store(out + 8 * half, _mix(total, odd[half]))


@Kernel
def digest(data: int, size: int, seed: int, out: int) -> int:
    """128 bits from at least 64 bytes. It is no cryptographic hash, but each store has a secret seed."""
    _digest(data, size, seed, out)
    return 0


@emitted
def _seal(address: Value, entry: Value) -> None:
    """Readies an entry for its checksum."""
    v.store(entry, v.load(Job.emit(address).key, v.int64, 2))
    v.store(entry + _CHECKSUM, v.constant(0))


@Kernel
def find(address: int, work: int, stages: int, store: int) -> int:
    """Copies the file's entry to the workspace, if there is one."""
    job, base, entry = Job(address), Store(store).base, work + Job(address).entry
    call(Stages(stages).digest, (job.data, job.size, Store(store).seed, job.key))
    # The size is asked for each time, since touching the mapping past it would kill the process.
    end = min(_seek(types.int32(Store(store).descriptor), 0, types.int32(_SEEK_END)), Store(store).length)
    if end < STORE_HEAD:
        return NO_PLACE
    links = base + ROOT
    for depth in range(_DEPTH):
        link = links + 4 * (i64(job.key) >> 2 * depth & 3)
        offset = UNIT * u32(link)
        if offset < STORE_HEAD or offset + _SMALLEST > end:
            return MISSING
        links = base + offset
        count = u32(links + _COUNT)
        size = CHECKPOINTS + 8 * count + UNIT - 1 & -UNIT
        if i64(links + _TAG) == i64(job.key + 8) and _SMALLEST <= size <= min(end - offset, job.size // 32):
            copy_bytes(entry, links, size)  # what is checked must be what is used
            checksum, job.step = i64(entry + _CHECKSUM), u32(entry + _STEP)
            _seal(address, entry)
            call(Stages(stages).digest, (entry, size, Store(store).seed, entry))
            if i64(entry) == checksum and job.step and (job.places - 1) // job.step < count // job.scans:
                return FOUND
    return NO_PLACE


@Kernel
def add(address: int, work: int, stages: int, store: int) -> int:
    """Stores as many checkpoints as the file's share allows, if there is room."""
    job, base, entry = Job(address), Store(store).base, work + Job(address).entry
    room = job.size * PERCENT // 100 & -UNIT
    each = 8 * job.scans  # bytes for a place
    if room < max(_SMALLEST, CHECKPOINTS + each):
        return 0
    step = (job.places - 1) // ((room - CHECKPOINTS) // each) + 1
    count = max(((job.places - 1) // step + 1) * job.scans, 2)
    size = CHECKPOINTS + 8 * count + UNIT - 1 & -UNIT
    if not STORE_HEAD <= i64(base + USED) <= Store(store).budget - size:
        Store(store).budget = 0
        return 0
    put_i64(entry + size - 8, 0)
    for n in range(count // job.scans):
        place = min(n * step, job.places - 1)
        copy_bytes(entry + CHECKPOINTS + each * n, work + job.checkpoints + each * place, each)
    put_i64(entry + _TAG, i64(job.key + 8))
    put_u32(entry + _STEP, step)
    put_u32(entry + _COUNT, count)
    _seal(address, entry)
    call(Stages(stages).digest, (entry, size, Store(store).seed, entry))
    put_i64(entry + _CHECKSUM, i64(entry))
    put_i64(entry, 0)
    put_i64(entry + 8, 0)

    descriptor, offset = types.int32(Store(store).descriptor), atomic_add(base + USED, size)
    # Unlike a store to the mapping, a write can report that the disk or the memory is full.
    if offset + size > Store(store).budget or _write(descriptor, entry, size, offset) != size:
        Store(store).budget = 0
        return 0
    end = min(_seek(descriptor, 0, types.int32(_SEEK_END)), Store(store).length)
    link = base + ROOT + 4 * (i64(job.key) & 3)
    for depth in range(1, _DEPTH):
        old = u32(link)
        if not STORE_HEAD <= UNIT * old <= end - _SMALLEST:
            return swap_if(link, old, offset // UNIT)  # the loser of a race is added again at its next sight
        link = base + UNIT * old + 4 * (i64(job.key) >> 2 * depth & 3)
    return 0
