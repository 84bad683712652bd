import signal

import numba
import pytest

from feedline._kernels.jit import Kernel


def double(value: int) -> int:
    return 2 * value


def test_ctrl_c_waits_until_a_kernel_is_compiled(monkeypatch):
    cfunc, calls, kernel = numba.cfunc, [], Kernel(double)

    def interrupted(*arguments, **options):
        calls.append(signal.raise_signal(signal.SIGINT))
        return cfunc(*arguments, **options)

    monkeypatch.setattr(numba, "cfunc", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            kernel(1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert kernel(21) == 42 and len(calls) == 1
