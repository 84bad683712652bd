"""DALI's C++ plug-ins cannot be loaded. Programs import this module without needing one, so only a call fails."""

from typing import NoReturn

__all__ = ["load_directory", "load_library"]


def load_library(library_path: str, global_symbols: bool = False) -> NoReturn:
    raise NotImplementedError(
        f"feedline cannot load DALI's C++ plug-ins, such as {library_path}; "
        "write the operator with feedline.operator or fn.python_function"
    )


def load_directory(plugin_dir_path: str, global_symbols: bool = False) -> NoReturn:
    load_library(plugin_dir_path)
