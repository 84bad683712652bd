from feedline._core.cuda import torch_stream, wait_for  # noqa: F401
from feedline._core.pointers import raw_address  # noqa: F401
