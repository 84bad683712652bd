"""Turns a function that defines a graph into a function that makes pipelines."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from feedline._pipeline.configuration import pipeline_parameters
from feedline._pipeline.debugging import debug_pipeline
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._trace.calls import suggestion
from feedline._trace.flow.conversion import converted, is_marked_unconverted, mark_unconverted
from feedline._trace.scope import within

Factory = Callable[..., Pipeline]
F = TypeVar("F")

_NOT_A_GRAPH_FUNCTION = (
    "a pipeline's own function cannot be marked with @do_not_convert; use enable_conditionals=False"
)


@overload
def pipeline_def(fn: Callable[..., Any], **pipeline_kwargs: Any) -> Factory: ...
@overload
def pipeline_def(fn: None = None, **pipeline_kwargs: Any) -> Callable[[Callable[..., Any]], Factory]: ...
def pipeline_def(fn: Callable[..., Any] | None = None, **pipeline_kwargs: Any) -> Any:
    """Decorates a function that returns a graph's outputs. Calling the result makes a `Pipeline`.

    That call takes the function's own arguments and those of `Pipeline`, which win over the ones given here.
    Where both have a parameter of one name, the function gets it.

    `enable_conditionals=True` lets nodes decide `if`, `and`, `or` and `not`, for each sample by itself.
    `debug=True` calls the function for every batch, with nodes whose `get()` gives their data.
    """
    if fn is None:
        return functools.partial(pipeline_def, **pipeline_kwargs)
    parameters = inspect.signature(fn).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    known = [*pipeline_parameters(), "enable_conditionals", "debug"]

    @functools.wraps(fn)
    def make_pipeline(*args: Any, **kwargs: Any) -> Pipeline:
        own = {name: value for name, value in kwargs.items() if name in parameters or name not in known}
        for name in () if takes_any else own.keys() - parameters.keys():
            title, hint = getattr(fn, "__name__", "the function"), suggestion(name, [*parameters, *known])
            raise TypeError(f"neither {title} nor Pipeline has an argument {name!r}{hint}")
        options = pipeline_kwargs | {name: value for name, value in kwargs.items() if name not in own}
        define = fn
        if options.pop("enable_conditionals", False):
            if is_marked_unconverted(fn):
                raise ValueError(_NOT_A_GRAPH_FUNCTION)
            define = converted(fn)
        define = functools.partial(define, *args, **own)
        if options.pop("debug", False):
            return debug_pipeline(define, options)
        pipeline = Pipeline(**options)
        with within(None):
            internals(pipeline).define(define)
        return pipeline

    vars(make_pipeline)["_is_pipeline_def"] = True
    return make_pipeline


@overload
def do_not_convert(func: None = None) -> Callable[[F], F]: ...
@overload
def do_not_convert(func: F) -> F: ...
def do_not_convert(func: Any = None) -> Any:
    """Marks a function that `enable_conditionals` must leave as it is, and with it whatever that calls."""
    if func is None:
        return do_not_convert
    if getattr(func, "_is_pipeline_def", False):
        raise ValueError(_NOT_A_GRAPH_FUNCTION)
    try:
        return mark_unconverted(func)
    except (AttributeError, TypeError):  # it is built in, or has slots
        return mark_unconverted(functools.partial(func))
