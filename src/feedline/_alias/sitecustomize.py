"""Makes `nvidia.dali` a name for feedline. `feedline run` puts this folder on PYTHONPATH.

Python imports a module of this name at start-up, so child processes get the alias too. It imports
feedline only when a program asks for DALI.
"""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_DALI = "nvidia.dali"


def _our_name(name: str) -> str:
    return "feedline" + name.removeprefix(_DALI)


class _Alias:
    """Comes before the other finders, and so before an installed DALI."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != _DALI and not name.startswith(f"{_DALI}."):
            return None
        if (ours := importlib.util.find_spec(_our_name(name))) is None:
            return None
        return ModuleSpec(name, self, origin=ours.origin)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = ours = importlib.import_module(_our_name(module.__name__))
        if module.__name__ == _DALI:
            from feedline._core.version import AS_DALI

            vars(ours)["__version__"] = AS_DALI


class _EmptyNamespace:
    """Comes after them, for machines with no `nvidia` package at all."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, None, is_package=True) if name == "nvidia" else None


def _run_the_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if os.path.abspath(path) != here])
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def install() -> None:
    sys.meta_path.insert(0, _Alias())
    sys.meta_path.append(_EmptyNamespace())


if __name__ == "sitecustomize":
    install()
    _run_the_hidden_sitecustomize()
