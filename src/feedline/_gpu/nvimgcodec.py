"""nvImageCodec's C interface.

Its Python module allocates every image by itself and needs several calls, with the GIL, for each. This way
a whole batch is decoded into one buffer of ours in a single call.
"""

import contextlib
import ctypes
import importlib.util
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from feedline._core.memory import address_of
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import call, i32, i64, put_i32

RGB, BGR = 8, 10  # interleaved
_RELEASE = 9  # 0.9; the records change from one release to the next
_OPTIONS = b":fancy_upsampling=1 :enable_roi_fancy_upsampling=1\0"  # colours as libjpeg interpolates them
_THREADS = 2  # with fewer it does not use its way for batches whose files differ in subsampling
_CPU_ONLY, _HARDWARE_ONLY = 1, 4
_NO_DEVICE, _IGNORE_LOAD, _SRGB, _UINT8 = -99999, 1, 1, 0x0802
_DEVICE_BUFFER, _HOST_BUFFER, _SUCCESS = 1, 2, 1


def _record(**fields: Any) -> np.dtype:
    return np.dtype([("type", "i4"), ("size", "u8"), ("next", "u8"), *fields.items()], align=True)


_PROPERTIES = _record(version="u4", cudart="u4")
_INSTANCE = _record(
    builtins="i4", extensions="i4", path="u8", logs="i4", messenger="u8", severity="u4", category="u4"
)
_PARAMETERS = _record(upright="i4")
_ORIENTATION = _record(rotated="i4", flip_x="i4", flip_y="i4")
_REGION = _record(ndim="i4", start="5i4", end="5i4", policy="i4", fill="10u4")
_VIEW = _record(image="u8", region=_REGION, offset="u8")
_PLANE = _record(width="u4", height="u4", stride="u8", channels="u4", dtype="i4", precision="u1")
_IMAGE = _record(
    codec="S256",
    colours="i4",
    subsampling="i4",
    format="i4",
    orientation=_ORIENTATION,
    plane_count="u4",
    planes=(_PLANE, 32),
    buffer="u8",
    buffer_kind="i4",
    stream="u8",
)
_LOAD = _record(hint="f4", policy="i4")
_BACKEND = _record(kind="i4", load=_LOAD)
_EXECUTION = _record(
    device_allocator="u8",
    pinned_allocator="u8",
    threads="i4",
    executor="u8",
    device="i4",
    starts_early="i4",
    skips_first_sync="i4",
    backend_count="i4",
    backends="u8",
)
_TYPE_NUMBERS = {
    _PROPERTIES: 1,
    _INSTANCE: 2,
    _PARAMETERS: 5,
    _ORIENTATION: 7,
    _REGION: 8,
    _VIEW: 9,
    _IMAGE: 11,
    _PLANE: 12,
    _BACKEND: 17,
    _LOAD: 29,
    _EXECUTION: 30,
}


def _fill(records: np.ndarray, **values: Any) -> np.ndarray:
    records["type"], records["size"] = _TYPE_NUMBERS[records.dtype], records.dtype.itemsize
    for name, value in values.items():
        records[name] = value
    return records


def _new(dtype: np.dtype, count: int = 1, /, **values: Any) -> np.ndarray:
    return _fill(np.zeros(count, dtype), **values)


def _rows(table: np.ndarray) -> np.ndarray:
    return address_of(table) + table.strides[0] * np.arange(len(table))


@Kernel
def _call_for_rows(function: int, rows: int, statuses: int, count: int) -> int:
    """Passes over rows whose status is not 0. The function may take fewer than a row's five arguments."""
    for row in range(count):
        at, status = rows + 40 * row, statuses + 4 * row
        if not i32(status):
            put_i32(status, call(function, (i64(at), i64(at + 8), i64(at + 16), i64(at + 24), i64(at + 32))))
    return 0


class CodecError(RuntimeError):
    """The library is missing, or one of its calls failed."""


class _Library:
    def __init__(self) -> None:
        spec = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nvimgcodec")
        if not spec or not spec.origin:
            raise CodecError("nvImageCodec is not installed (pip install 'feedline[gpu]')")
        try:
            self._functions = ctypes.CDLL(str(Path(spec.origin).with_name("libnvimgcodec.so.0")))
        except OSError as error:
            raise CodecError(f"nvImageCodec cannot be loaded: {error}") from None
        self.call("GetProperties", properties := _new(_PROPERTIES))
        if (version := int(properties["version"][0])) // 100 != _RELEASE:
            raise CodecError(f"nvImageCodec is {version // 1000}.{version // 100 % 10}, not 0.{_RELEASE}")
        instance = np.zeros(1, np.int64)
        self.call("InstanceCreate", instance, _new(_INSTANCE, builtins=1, extensions=1))
        self.instance = int(instance[0])

    def call(self, name: str, *arguments: np.ndarray | int) -> None:
        numbers = (address_of(each) if isinstance(each, np.ndarray) else each for each in arguments)
        if status := self._function(name)(*map(ctypes.c_int64, numbers)):
            raise CodecError(f"nvImageCodec's {name} failed with status {status}")

    def call_for_each(self, name: str, statuses: np.ndarray, *columns: np.ndarray | int) -> None:
        """For the samples that have not failed yet. `statuses` is int32."""
        rows = np.zeros((len(statuses), 5), np.int64)
        for number, column in enumerate(columns):
            rows[:, number] = column
        function = ctypes.cast(self._function(name), ctypes.c_void_p).value
        _call_for_rows(function or 0, address_of(rows), address_of(statuses), len(rows))

    def _function(self, name: str) -> Any:
        return getattr(self._functions, "nvimgcodec" + name)


_library = cache(_Library)


class Decoder:
    """Decodes with a GPU's JPEG engines and nothing else, or with `device` None, on the CPU into host memory."""

    def __init__(self, device: int | None) -> None:
        self._library, self._lock = _library(), threading.Lock()
        self._buffer_kind = _HOST_BUFFER if device is None else _DEVICE_BUFFER
        self._handles = np.zeros((3, 0), np.int64)  # of files, windows and images, which are used again
        backend = _new(_BACKEND, kind=_CPU_ONLY if device is None else _HARDWARE_ONLY)
        _fill(backend["load"], hint=1, policy=_IGNORE_LOAD)
        execution = _new(
            _EXECUTION,
            threads=_THREADS,
            device=_NO_DEVICE if device is None else device,
            backend_count=1,
            backends=address_of(backend),
        )
        handle, options = np.zeros(1, np.int64), np.frombuffer(_OPTIONS, np.uint8)
        self._library.call("DecoderCreate", self._library.instance, handle, execution, options)
        self._handle = int(handle[0])

    def decode(
        self,
        files: np.ndarray,
        file_sizes: np.ndarray,
        starts: np.ndarray,
        sizes: np.ndarray,
        targets: np.ndarray,
        channel_order: int,
        stream: int,
    ) -> np.ndarray:
        """Queues a window of each file, as packed pixels, for an address. Returns which files were accepted.

        `files` holds addresses too. `starts` and `sizes` have a row and a column per file.
        """
        count, library = len(files), self._library
        views = _new(_VIEW, count)
        region = _fill(views["region"], ndim=2)
        region["start"][:, :2], region["end"][:, :2] = starts, starts + sizes
        images = _new(_IMAGE, count, colours=_SRGB, format=channel_order, plane_count=1, buffer=targets)
        _fill(images, buffer_kind=self._buffer_kind, stream=stream)
        _fill(images["orientation"])
        height, width = sizes.T
        _fill(images["planes"][:, 0], height=height, width=width, stride=3 * width, channels=3, dtype=_UINT8)
        statuses, is_done = np.zeros(count, np.int32), np.zeros(count, bool)
        with self._lock:
            if (missing := count - self._handles.shape[1]) > 0:
                self._handles = np.pad(self._handles, ((0, 0), (0, missing)))
            wholes, windows, pictures = self._handles[:, :count]
            for name, *columns in (
                ("CodeStreamCreateFromHostMem", library.instance, _rows(wholes), files, file_sizes),
                ("CodeStreamGetSubCodeStream", wholes, _rows(windows), _rows(views)),
                ("ImageCreate", library.instance, _rows(pictures), _rows(images)),
            ):
                library.call_for_each(name, statuses, *columns)
            if len(parsed := np.flatnonzero(statuses == 0)):
                with contextlib.suppress(CodecError):  # as any other refusal
                    is_done[parsed] = self._start(windows[parsed], pictures[parsed])
        return is_done

    def _start(self, windows: np.ndarray, pictures: np.ndarray) -> np.ndarray:
        """Waits for the host's part. The images' stream is made to wait for the device's."""
        library, count = self._library, len(windows)
        outcomes, future, parameters = np.zeros(count, np.uint32), np.zeros(1, np.int64), _new(_PARAMETERS)
        library.call("DecoderDecode", self._handle, windows, pictures, count, parameters, future)
        try:
            library.call("FutureWaitForAll", int(future[0]))
            library.call("FutureGetProcessingStatus", int(future[0]), outcomes, np.array([count]))
        finally:
            library.call("FutureDestroy", int(future[0]))
        return outcomes == _SUCCESS

    def close(self) -> None:
        with self._lock:
            self._library.call("DecoderDestroy", self._handle)
            for kind, handles in zip(("Image", "CodeStream", "CodeStream"), self._handles[::-1], strict=True):
                self._library.call_for_each(f"{kind}Destroy", (handles == 0).astype(np.int32), handles)
