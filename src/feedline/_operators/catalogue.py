"""Finds the operators."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from feedline import _operators
from feedline._schema.operator import OPERATORS, Operator


@cache
def catalogue() -> Mapping[str, Operator]:
    for module in pkgutil.walk_packages(_operators.__path__, f"{_operators.__name__}."):
        importlib.import_module(module.name)
    return OPERATORS
