"""Fails if an operator has an argument that no test has exercised.

usage: python tools/unused_arguments.py [--forget]

Every run of pytest adds to a record in pytest's cache folder, which `--forget` empties. An argument counts
once a test that passes has computed a batch with it set to a node, or to something other than its default.
"""

import inspect
import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from feedline._operators.catalogue import catalogue
from feedline._runtime.evaluation import Evaluation
from feedline._schema.operator import Kind
from feedline._schema.table import OrderOptions

RECORD = Path(__file__).parents[1] / ".pytest_cache" / "arguments"
_ORDER = inspect.signature(OrderOptions).parameters
_FILLED_BY_THE_RUNTIME = ("_conditional.merge", "_given")
_HAVE_ONE_VALUE = {
    ("dump_image", "input_layout"),
    ("readers.video", "channels"),
    ("readers.video_resize", "channels"),
}


def owner(operator, name):
    """One class implements the order of all readers, and some functions are declared under two names."""
    if operator.kind is Kind.READER and name in _ORDER:
        return "every reader"
    twins = (each for each in list(catalogue().values()) if each.function is operator.function)
    return min((each.name for each in twins), default=operator.name)


def exercised(node):
    def counts(argument, value):
        has_no_other = (node.operator.name, argument.name) in _HAVE_ONE_VALUE
        return has_no_other or repr(value) != repr(argument.default)

    arguments = node.operator.arguments
    constants = [name for name, value in node.arguments.items() if counts(arguments[name], value)]
    return {(node.operator, name) for name in (*constants, *node.argument_inputs)}


class Recorder:
    """A plugin for pytest. It holds no graph, since tests watch for those to be collected."""

    def __init__(self):
        self._pending, self._passed = set(), set()
        self._patch = pytest.MonkeyPatch()

    def pytest_sessionstart(self):
        run = Evaluation.run

        def recorded_run(evaluation):
            outputs, plan = run(evaluation), evaluation._program.plan
            if outputs is not None and not vars(plan).get("is_recorded"):
                vars(plan)["is_recorded"] = True
                for node in plan.graph.nodes():
                    if catalogue().get(node.operator.name) is node.operator:
                        self._pending.update(exercised(node))
            return outputs

        self._patch.setattr(Evaluation, "run", recorded_run)

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            pending, self._pending = self._pending, set()
            self._passed |= pending if report.passed else set()

    def pytest_sessionfinish(self):
        self._patch.undo()
        RECORD.mkdir(parents=True, exist_ok=True)
        with (RECORD / f"{os.getpid()}.txt").open("a") as file:
            file.writelines(f"{owner(operator, name)}: {name}\n" for operator, name in self._passed)


def unused(operators, record):
    """The names of the arguments that the record lacks, by operator."""
    seen = {line for path in record.glob("*.txt") for line in path.read_text().splitlines()}
    missing = defaultdict(set)
    for operator in operators:
        for name in () if operator.name in _FILLED_BY_THE_RUNTIME else operator.arguments:
            if f"{owner(operator, name)}: {name}" not in seen:
                missing[owner(operator, name)].add(name)
    return dict(missing)


def main(options):
    if options == ["--forget"]:
        shutil.rmtree(RECORD, ignore_errors=True)
        return 0
    missing = unused(catalogue().values(), RECORD)
    for name, arguments in sorted(missing.items()):
        print(f"{name}: {', '.join(sorted(arguments))}")
    print(f"arguments that no test exercises: {sum(map(len, missing.values()))}")
    return bool(missing)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
