import functools
import warnings

import numpy as np
import pytest

from feedline import fn, ops, types
from feedline._operators.catalogue import catalogue
from feedline._schema.aliases import OLD_ARGUMENTS, OLD_OPERATORS
from feedline._trace.calls import check_arguments
from tests.support.pipelines import apply, dali


def find(namespace, dotted):
    return functools.reduce(getattr, dotted.split("."), namespace)


@pytest.mark.parametrize("old", OLD_OPERATORS)
def test_an_old_name_warns_once_with_the_new_one(old):
    old_class, new = OLD_OPERATORS[old]
    with pytest.warns(DeprecationWarning) as caught:
        made = find(ops, old_class)()
    (warning,) = caught
    new_class = str(warning.message).rpartition("write ops.")[2]
    assert (
        warning.filename == __file__ and made._operator is find(ops, new_class)._operator is catalogue()[new]
    )
    assert find(fn, old).__doc__ == find(fn, new).__doc__


@pytest.mark.parametrize("old", OLD_ARGUMENTS)
def test_an_old_argument_warns_once_and_reaches_the_new_one(old):
    new, owners = OLD_ARGUMENTS[old]
    for operator in (catalogue()[owner] for owner in owners):
        value = "folder" if "path" in old else 1
        with pytest.warns(DeprecationWarning, match=f"{old} is deprecated; .*{new or 'no effect'}") as caught:
            checked = check_arguments(operator, {old: value})
        assert len(caught) == 1 and checked == (check_arguments(operator, {new: value}) if new else {})


def test_normalize_permute_gives_normalised_planes():
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    with warnings.catch_warnings(action="ignore"):
        old = ops.NormalizePermute(height=2, width=4, mean=[1.0] * 3, std=[2.0] * 3, output_dtype=types.FLOAT)
    got = apply(lambda _, node: old(node), [image], "HWC").as_array()[0]
    np.testing.assert_array_equal(got, (image.transpose(2, 0, 1) - 1.0) / 2)


@pytest.mark.dali
def test_every_old_name_in_dali_of_an_operator_that_is_here_has_a_row():
    backend = dali().backend
    classes = {
        operator.name.rpartition(".")[0] + "." + operator.class_name: operator
        for operator in catalogue().values()
    }
    old_classes = {old for old, _ in OLD_OPERATORS.values()}
    for schema_name in backend.RegisteredCPUOps():
        schema, name = backend.GetSchema(schema_name), schema_name.replace("__", ".")
        new = schema.DeprecatedInFavorOf().replace("__", ".") if schema.IsDeprecated() else name
        if operator := classes.get(new if "." in new else f".{new}"):
            assert new == name or name in old_classes or name == "SSDRandomCrop"
            for argument in filter(schema.IsDeprecatedArg, schema.GetArgumentNames(True)):
                is_known = argument in (*operator.arguments, *operator.hints, "seed")
                assert is_known or operator.name in OLD_ARGUMENTS.get(argument, (None, ()))[1], (
                    name,
                    argument,
                )
