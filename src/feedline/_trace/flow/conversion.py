"""Gives the rewritten form of anything callable, from its source."""

import __future__

import ast
import functools
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType
from typing import Any, TypeVar

from feedline._trace.flow import expressions, forks, places, stand_ins, statements
from feedline._trace.flow.rewriting import Rewriter, parameters, replace_continues
from feedline._trace.flow.users import is_library

F = TypeVar("F")
Definition = ast.FunctionDef | ast.Lambda

_MARK = "_feedline_do_not_convert"
_NEW_NAME = "<converted>"
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MUTATORS = {  # of lists, deques, dicts, sets and arrays
    *("append", "appendleft", "extend", "extendleft", "insert", "remove", "reverse", "rotate", "sort"),
    *("clear", "pop", "popitem", "popleft", "setdefault", "update", "add", "discard", "fill", "put"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
}


def mark_unconverted(function: F) -> F:
    setattr(getattr(function, "__func__", function), _MARK, True)
    return function


def is_marked_unconverted(function: Any) -> bool:
    return inspect.getattr_static(getattr(function, "__func__", function), _MARK, False)


def converted(function: Any) -> Any:
    """What to call instead. Whatever cannot be rewritten is returned as it is."""
    kind = type(function)
    if kind is FunctionType:
        return _converted_function(function)
    if kind in (MethodType, BuiltinMethodType) and getattr(function, "__name__", "") in _MUTATORS:
        forks.changing_in_place(function.__self__, by_call=True)
    if function is setattr or function is delattr:
        changing = functools.partial(forks.changing_attribute, by_call=True)
        return lambda owner, name, *value: function(changing(owner, name), name, *value)
    if kind is MethodType:
        return MethodType(converted(function.__func__), function.__self__)
    if kind is functools.partial and not is_marked_unconverted(function):
        return functools.partial(converted(function.func), *function.args, **function.keywords)
    if function is map or function is functools.reduce:
        return lambda step, *rest, **options: function(converted(step), *rest, **options)
    method = next((vars(base)["__call__"] for base in kind.__mro__ if "__call__" in vars(base)), None)
    if type(method) is FunctionType and not inspect.getattr_static(function, _MARK, False):
        return MethodType(_converted_function(method), function)
    return function


_HELPERS: list[Callable[..., Any]] = [
    converted,
    *(expressions.logical, expressions.negate, expressions.own_locals, expressions.pick),
    *(
        forks.changing_attribute,
        forks.changing_in_place,
        forks.changing_items,
        places.Variable,
        stand_ins.usable,
    ),
    *(statements.Conditional, statements.Frame, statements.Returned),
]
_CELLS = {f"<{helper.__name__}>": CellType(helper) for helper in _HELPERS}


def _converted_function(function: FunctionType) -> FunctionType:
    old, namespace = function.__code__, function.__globals__
    module = str(namespace.get("__name__"))
    if _MARK in vars(function) or old.co_flags & _SUSPENDS or is_library(module, old.co_filename):
        return function
    if (code := _rewritten(old, old.co_filename, module)) is None:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True)) | _CELLS
    closure = tuple(cells[name] for name in code.co_freevars)
    new = FunctionType(code, namespace, function.__name__, function.__defaults__, closure)
    new.__kwdefaults__, new.__qualname__ = function.__kwdefaults__, function.__qualname__
    return new


@functools.lru_cache(maxsize=1024)
def _rewritten(old: CodeType, filename: str, module: str) -> CodeType | None:
    """Code objects compare equal across files, hence the other parameters."""
    linecache.checkcache(filename)
    source = "".join(linecache.getlines(filename, getattr(sys.modules.get(module), "__dict__", None)))
    for replaces_continues in (True, False):  # each `continue` that is replaced nests the rest of its loop
        with suppress(
            SyntaxError, RecursionError
        ):  # the file has changed, or blocks are now nested too deeply
            found = _find(old, _definitions(source))
            return found and _compile(old, *found, replaces_continues)
    return None


@functools.lru_cache(maxsize=16)
def _definitions(source: str) -> list[tuple[Definition, str]]:
    """Each function in a file, with the name of the class around it."""

    def below(node: ast.AST, class_name: str) -> Iterator[tuple[Definition, str]]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, Definition):
                yield child, class_name
            yield from below(child, child.name if isinstance(child, ast.ClassDef) else class_name)

    return list(below(ast.parse(source), "_"))


def _find(code: CodeType, definitions: list[tuple[Definition, str]]) -> tuple[Definition, str] | None:
    def fits(node: Definition) -> bool:
        first = [*getattr(node, "decorator_list", ()), node][0]
        counts = len(node.args.posonlyargs + node.args.args), len(node.args.kwonlyargs)
        return (getattr(node, "name", "<lambda>"), first.lineno, *counts) == (
            code.co_name,
            code.co_firstlineno,
            code.co_argcount,
            code.co_kwonlyargcount,
        )

    def closeness(found: tuple[Definition, str]) -> tuple[int, int]:
        """Tells apart the lambdas of one line: the right body covers the code's positions most tightly."""
        body: Any = found[0].body
        start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        spans = [span for span in code.co_positions() if None not in span]
        covered = sum(start <= (line, left) and (last, right) <= end for line, last, left, right in spans)
        return covered, body.col_offset

    candidates = [found for found in definitions if fits(found[0])]
    return max(candidates, key=closeness) if len(candidates) > 1 else next(iter(candidates), None)


def _compile(old: CodeType, definition: Definition, class_name: str, replaces_continues: bool) -> CodeType:
    """Compiles it inside a class, for private names, and a function that stands in for its closure."""
    definition = deepcopy(definition)
    body = definition.body
    if isinstance(body, ast.expr):
        body = [ast.copy_location(ast.Return(body), body)]
    if replaces_continues:
        replace_continues(body)
    receiver = old.co_varnames[0] if old.co_argcount and "__class__" in old.co_freevars else None
    template: Any = ast.parse(f"class {class_name}:\n def outer():\n  def inner(): pass")
    outer = template.body[0].body[0]
    inner = ast.copy_location(outer.body[0], definition)
    outer.args = parameters([*old.co_freevars, *_CELLS])
    inner.name, inner.args, inner.body = (
        _NEW_NAME,
        definition.args,
        [Rewriter(body, class_name, receiver).rewritten()],
    )
    flags = old.co_flags & __future__.annotations.compiler_flag
    code = compile(ast.fix_missing_locations(template), old.co_filename, "exec", flags, dont_inherit=True)
    for name in (class_name, "outer", _NEW_NAME):
        (code,) = (each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == name)
    return _renamed(code, code.co_qualname, old.co_qualname).replace(co_name=old.co_name)


def _renamed(code: CodeType, prefix: str, new_prefix: str) -> CodeType:
    return code.replace(
        co_qualname=code.co_qualname.replace(prefix, new_prefix, 1),
        co_consts=tuple(
            _renamed(each, prefix, new_prefix) if isinstance(each, CodeType) else each
            for each in code.co_consts
        ),
    )
