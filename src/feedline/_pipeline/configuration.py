"""A pipeline's constructor arguments: their defaults and their checks."""

from __future__ import annotations

import inspect
import numbers
import os
import secrets
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from feedline._core.checks import integer
from feedline._core.cores import usable_cores
from feedline._core.enums import CPU_ONLY_DEVICE_ID
from feedline._core.settings import Settings
from feedline._pipeline.stored import load_checkpoint
from feedline._runtime.options import Options
from feedline._trace.calls import suggestion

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


def _seed(value: Any) -> int | None:
    """As in DALI, a negative one is none."""
    if value is None:
        return None
    if not hasattr(value, "__int__"):
        raise TypeError(f"seed must be an integer or None, not {value!r:.80}")
    return int(value) if value >= 0 else None


def _queue_sizes(depth: Any) -> tuple[int, int]:
    cpu, gpu = (depth.get("cpu_size"), depth.get("gpu_size")) if isinstance(depth, dict) else (depth, depth)
    return _count("prefetch_queue_depth", cpu), _count("prefetch_queue_depth", gpu)


class Configuration:
    """Its parameters are those of `Pipeline`."""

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
        self.settings = Settings(**{name: _plain(value) for name, value in settings.items()})
        self.batch_size = None if batch_size in (None, -1) else _count("batch_size", batch_size)
        self.num_threads = usable_cores() if num_threads in (None, -1) else _count("num_threads", num_threads)
        if device_id not in (None, -1, CPU_ONLY_DEVICE_ID):
            _count("device_id", device_id, least=0)
        self.device_id = None if device_id == CPU_ONLY_DEVICE_ID else device_id
        self.gpu = None if device_id is None or device_id < 0 else int(device_id)
        self.checkpoint = None if checkpoint is None else load_checkpoint(checkpoint)
        self.enable_checkpointing = enable_checkpointing or checkpoint is not None
        self.seed = _seed(seed)
        self._drawn_seed = secrets.randbits(63)
        self.prefetch_queue_depth = prefetch_queue_depth
        self.cpu_queue_size, self.gpu_queue_size = _queue_sizes(prefetch_queue_depth)
        self.exec_pipelined, self.exec_async, self.set_affinity = exec_pipelined, exec_async, set_affinity
        self.exec_dynamic = exec_pipelined and exec_async if exec_dynamic is None else exec_dynamic
        self.max_streams = -1 if max_streams is None else max_streams
        self.default_cuda_stream_priority = default_cuda_stream_priority or 0
        self.stream_policy, self.concurrency = stream_policy, concurrency
        self.py_num_workers = _count("py_num_workers", py_num_workers, least=0)
        self.py_start_method = _choice("py_start_method", py_start_method, "fork", "forkserver", "spawn")
        self.py_callback_pickler = py_callback_pickler
        self.expected_outputs = {
            "output_dtype": output_dtype,
            "output_ndim": output_ndim,
            "output_layout": output_layout,
        }
        self.on_error = _choice("on_error", on_error, "raise", "skip", "drop")
        self.max_errors = _budget(max_errors)
        self.stall_warning = _seconds("stall_warning", stall_warning)
        self.timeout = _seconds("timeout", timeout)

    def storable(self) -> dict[str, Any]:
        """Keywords that make a pipeline with the same results."""
        defaults = asdict(Settings())
        return {
            "batch_size": self.batch_size,
            "num_threads": self.num_threads,
            "device_id": self.gpu,
            "seed": self.seed,
            "enable_checkpointing": self.enable_checkpointing,
            "on_error": self.on_error,
            "max_errors": self.max_errors,
            **self.expected_outputs,
            **{name: value for name, value in asdict(self.settings).items() if value != defaults[name]},
        }

    def keywords(self) -> dict[str, Any]:
        """Those, and the ones that make it run alike in this process."""
        names = ("py_num_workers", "py_start_method", "py_callback_pickler", "stall_warning", "timeout")
        return self.storable() | {name: getattr(self, name) for name in names}

    def options(self) -> Options:
        if self.batch_size is None:
            raise ValueError("the pipeline needs a batch_size")
        return Options(
            batch_size=self.batch_size,
            threads=self.num_threads,
            depth=max(self.cpu_queue_size, self.gpu_queue_size) if self.exec_pipelined else 1,
            seed=self._drawn_seed if self.seed is None else self.seed,
            saved_seeds=self.checkpoint["seeds"] if self.checkpoint else (),
            settings=self.settings,
            on_error=self.on_error,
            max_errors=self.max_errors,
            stall_warning=self.stall_warning,
            timeout=self.timeout,
            checkpointing=self.enable_checkpointing,
            py_num_workers=self.py_num_workers,
            py_start_method=self.py_start_method,
            py_callback_pickler=self.py_callback_pickler,
        )


def pipeline_parameters() -> list[str]:
    parameters = inspect.signature(Configuration).parameters.values()
    return [*(each.name for each in parameters if each.kind is not each.VAR_KEYWORD), *SETTINGS]
