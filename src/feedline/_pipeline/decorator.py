"""Turns a function that defines a graph into a function that makes pipelines."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, overload

from feedline._pipeline.configuration import pipeline_parameters
from feedline._pipeline.pipeline import Pipeline
from feedline._trace.calls import suggestion

Factory = Callable[..., Pipeline]


@overload
def pipeline_def(fn: Callable[..., Any], **pipeline_kwargs: Any) -> Factory: ...
@overload
def pipeline_def(fn: None = None, **pipeline_kwargs: Any) -> Callable[[Callable[..., Any]], Factory]: ...
def pipeline_def(fn: Callable[..., Any] | None = None, **pipeline_kwargs: Any) -> Any:
    """Decorates a function that returns a graph's outputs. Calling the result makes a `Pipeline`.

    That call takes the function's own arguments and those of `Pipeline`, which win over the ones given here.
    Where both have a parameter of one name, the function gets it.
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
            raise TypeError(
                f"neither {fn.__name__} nor Pipeline has an argument {name!r}{suggestion(name, [*parameters, *known])}"
            )
        options = pipeline_kwargs | {name: value for name, value in kwargs.items() if name not in own}
        for name in ("enable_conditionals", "debug"):
            if options.pop(name, False):
                raise NotImplementedError(f"feedline does not support {name}=True yet")
        with Pipeline(**options) as pipeline:
            pipeline._set_returned(fn(*args, **own))
        return pipeline

    return make_pipeline
