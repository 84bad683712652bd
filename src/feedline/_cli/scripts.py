"""Finds the pipeline that `script.py:name` or `module:name` stands for."""

import ast
import contextlib
import functools
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from feedline._alias import sitecustomize
from feedline._pipeline.pipeline import Pipeline
from feedline._trace.calls import suggestion

_NOT_THEIRS = (str(Path(__file__).parents[1]), contextlib.__file__, "<frozen")


def _keywords(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    keywords = {}
    for name, sign, text in (each.partition("=") for each in given):
        if not sign or not name.isidentifier():
            raise click.BadParameter(f"write NAME=VALUE, not {name + sign + text!r}")
        try:
            keywords[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            keywords[name] = text
    return keywords


def takes_pipeline(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the argument `target` and the option `keywords`, for `load_pipeline`."""
    help_text = "A keyword for the function that makes the pipeline, such as batch_size=32. May be repeated."
    option = click.option(
        "-a", "--arg", "keywords", multiple=True, metavar="NAME=VALUE", callback=_keywords, help=help_text
    )
    return click.argument("target", metavar="SCRIPT.py:NAME")(option(command))


def _import(source: str) -> ModuleType:
    if "nvidia.dali" not in sys.modules:
        sitecustomize.install()
    if not source.endswith(".py"):
        sys.path.insert(0, "")
        return importlib.import_module(source)
    path = Path(source)
    if not path.is_file():
        raise click.UsageError(f"there is no script {source!r}")
    sys.path.insert(0, str(path.resolve().parent))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)  # where worker processes and dataclasses look for it
    outer, sys.argv = sys.argv, [source]
    try:
        spec.loader.exec_module(module)
    finally:
        sys.argv = outer
    return module


@contextlib.contextmanager
def users_errors() -> Iterator[None]:
    """Turns what the user's script or pipeline raises into a message and exit status 1."""
    try:
        yield
    except click.ClickException:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THEIRS)]
        lines = [*traceback.format_exception_only(error), *traceback.format_list(theirs)]
        raise click.ClickException("".join(lines).rstrip()) from None


def load_pipeline(target: str, keywords: dict[str, Any]) -> Pipeline:
    """The name is that of a pipeline, of a Loader, or of a function or class that makes one of them."""
    source, colon, name = target.rpartition(":")
    if not (colon and source and all(part.isidentifier() for part in name.split("."))):
        raise click.UsageError(f"name the pipeline too, as in train.py:make_pipeline, not just {target!r}")
    module = _import(source)
    try:
        found = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise click.UsageError(f"{source} has no {name!r}{suggestion(name, vars(module))}") from None
    if callable(found):
        found = found(**keywords)
    elif keywords:
        raise click.UsageError(f"{name} is already made, so it takes no --arg")
    pipeline = found if isinstance(found, Pipeline) else getattr(found, "pipeline", found)
    if not isinstance(pipeline, Pipeline):
        raise click.UsageError(f"{name} gives a {type(found).__name__}, not a pipeline")
    pipeline.enable_api_check(False)
    return pipeline
