"""A pipeline's constructor arguments: checking them, and reading them back."""

from __future__ import annotations

import numbers
import os
import secrets
import threading
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._core.checks import integer
from feedline._core.cores import usable_cores
from feedline._core.enums import CPU_ONLY_DEVICE_ID
from feedline._core.settings import Settings
from feedline._pipeline.stored import load_checkpoint
from feedline._runtime.options import Options
from feedline._trace.calls import suggestion

if TYPE_CHECKING:
    from feedline._graph.nodes import Node

SETTINGS = tuple(field.name for field in fields(Settings))


def _count(name: str, value: Any, least: int = 1) -> int:
    is_whole = isinstance(value, numbers.Real) and float(value).is_integer()  # `total / gpus` is a float
    return integer(name, int(value) if is_whole else value, least)


def _seconds(name: str, value: Any) -> float | None:
    if value is not None and not (isinstance(value, numbers.Real) and float(value) > 0):
        raise ValueError(f"{name} must be a positive number of seconds, or None, not {value!r}")
    return None if value is None else float(value)


def _budget(value: Any) -> int | float:
    if isinstance(value, numbers.Integral) and int(value) >= 0:
        return int(value)
    if isinstance(value, numbers.Real) and 0 <= float(value) <= 1:
        return float(value)
    raise ValueError(f"max_errors must be a count, or a share between 0.0 and 1.0, not {value!r}")


def _choice(name: str, value: Any, *choices: str) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def _plain(value: Any) -> Any:
    """Paths and NumPy's numbers as what JSON can hold."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value


def _view(attribute: str) -> Any:
    return property(lambda self: getattr(self, attribute))


class Configuration:
    def __init__(
        self,
        batch_size: int | None = None,
        num_threads: int | None = None,
        device_id: int | None = None,
        seed: int | None = None,
        exec_pipelined: bool = True,
        prefetch_queue_depth: int | dict[str, int] = 2,
        exec_async: bool = True,
        bytes_per_sample: int = 0,
        set_affinity: bool = False,
        max_streams: int | None = None,
        default_cuda_stream_priority: int | None = None,
        *,
        enable_memory_stats: bool = False,
        enable_checkpointing: bool = False,
        checkpoint: bytes | None = None,
        py_num_workers: int = 1,
        py_start_method: str = "fork",
        py_callback_pickler: Any = None,
        output_dtype: Any = None,
        output_ndim: Any = None,
        output_layout: Any = None,
        exec_dynamic: bool | None = None,
        experimental_exec_dynamic: bool | None = None,
        stream_policy: Any = None,
        concurrency: Any = None,
        on_error: str = "raise",
        max_errors: int | float = 0.5,
        stall_warning: float | None = 60.0,
        timeout: float | None = None,
        **settings: Any,
    ) -> None:
        for name in settings.keys() - SETTINGS:
            raise TypeError(f"a Pipeline has no argument {name!r}{suggestion(name, pipeline_parameters())}")
        if enable_memory_stats:
            raise ValueError(
                "enable_memory_stats is not supported: operators have no buffers of their own to measure"
            )
        self._settings = Settings(**{name: _plain(value) for name, value in settings.items()})
        self._max_batch_size = None if batch_size in (None, -1) else _count("batch_size", batch_size)
        self._num_threads = (
            usable_cores() if num_threads in (None, -1) else _count("num_threads", num_threads)
        )
        if device_id not in (None, -1, CPU_ONLY_DEVICE_ID):
            _count("device_id", device_id, least=0)
        self._device_id = None if device_id == CPU_ONLY_DEVICE_ID else device_id
        self._gpu = None if device_id is None or device_id < 0 else int(device_id)
        self._checkpoint = None if checkpoint is None else load_checkpoint(checkpoint)
        self._enable_checkpointing = enable_checkpointing or checkpoint is not None
        self._seed = None if seed is None or seed < 0 else int(seed)
        self._drawn_seed = secrets.randbits(63)
        self._prefetch_queue_depth = prefetch_queue_depth
        depths = prefetch_queue_depth
        if not isinstance(depths, dict):
            depths = {"cpu_size": depths, "gpu_size": depths}
        self._cpu_queue_size = _count("prefetch_queue_depth", depths.get("cpu_size"))
        self._gpu_queue_size = _count("prefetch_queue_depth", depths.get("gpu_size"))
        self._exec_pipelined, self._exec_async, self._set_affinity = exec_pipelined, exec_async, set_affinity
        self._exec_dynamic = exec_pipelined and exec_async if exec_dynamic is None else exec_dynamic
        self._max_streams = -1 if max_streams is None else max_streams
        self._default_cuda_stream_priority = default_cuda_stream_priority or 0
        self._stream_policy, self._concurrency = stream_policy, concurrency
        self._py_num_workers = _count("py_num_workers", py_num_workers, least=0)
        self._py_start_method = _choice("py_start_method", py_start_method, "fork", "forkserver", "spawn")
        self._py_callback_pickler = py_callback_pickler
        self._expected_outputs = output_dtype, output_ndim, output_layout
        self._on_error = _choice("on_error", on_error, "raise", "skip", "drop")
        self._max_errors = _budget(max_errors)
        self._stall_warning, self._timeout = (
            _seconds("stall_warning", stall_warning),
            _seconds("timeout", timeout),
        )
        self._sinks: list[Node] = []
        self._building = threading.RLock()  # another thread may be the first to feed an input

    batch_size = max_batch_size = _view("_max_batch_size")
    num_threads = _view("_num_threads")
    device_id = _view("_device_id")
    seed = _view("_seed")
    prefetch_queue_depth = _view("_prefetch_queue_depth")
    cpu_queue_size = _view("_cpu_queue_size")
    gpu_queue_size = _view("_gpu_queue_size")
    exec_pipelined = _view("_exec_pipelined")
    exec_async = _view("_exec_async")
    exec_dynamic = _view("_exec_dynamic")
    set_affinity = _view("_set_affinity")
    max_streams = _view("_max_streams")
    default_cuda_stream_priority = _view("_default_cuda_stream_priority")
    stream_policy = _view("_stream_policy")
    concurrency = _view("_concurrency")
    enable_memory_stats = False
    py_num_workers = _view("_py_num_workers")
    py_start_method = _view("_py_start_method")

    @property
    def exec_separated(self) -> bool:
        return isinstance(self._prefetch_queue_depth, dict)

    @property
    def is_restored_from_checkpoint(self) -> bool:
        return self._checkpoint is not None

    def _storable_options(self) -> dict[str, Any]:
        """Keywords that make a pipeline with the same results."""
        defaults = asdict(Settings())
        return {
            "batch_size": self._max_batch_size,
            "num_threads": self._num_threads,
            "device_id": self._gpu,
            "seed": self._seed,
            "enable_checkpointing": self._enable_checkpointing,
            "on_error": self._on_error,
            "max_errors": self._max_errors,
            **dict(
                zip(("output_dtype", "output_ndim", "output_layout"), self._expected_outputs, strict=True)
            ),
            **{name: value for name, value in asdict(self._settings).items() if value != defaults[name]},
        }

    def _scheduler_options(self) -> Options:
        if self._max_batch_size is None:
            raise ValueError("the pipeline needs a batch_size")
        return Options(
            batch_size=self._max_batch_size,
            threads=self._num_threads,
            depth=max(self._cpu_queue_size, self._gpu_queue_size) if self._exec_pipelined else 1,
            seed=self._drawn_seed if self._seed is None else self._seed,
            saved_seeds=self._checkpoint["seeds"] if self._checkpoint else (),
            settings=self._settings,
            on_error=self._on_error,
            max_errors=self._max_errors,
            stall_warning=self._stall_warning,
            timeout=self._timeout,
            checkpointing=self._enable_checkpointing,
            py_num_workers=self._py_num_workers,
            py_start_method=self._py_start_method,
            py_callback_pickler=self._py_callback_pickler,
        )


def pipeline_parameters() -> list[str]:
    code = Configuration.__init__.__code__
    return [*code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount], *SETTINGS]
