import pickle
import sys
import textwrap
import threading
import types

import cloudpickle
import pytest

from feedline import fn, pickling
from tests.support.pipelines import build
from tests.support.programs import python
from tests.support.sources import drain

pytestmark = pytest.mark.slow  # each starts an interpreter


def spawned(source, method="spawn", **options):
    return build(lambda: fn.external_source(source, parallel=True), py_start_method=method, **options)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_closures_and_local_exceptions_make_the_journey(method):
    class Mine(Exception):
        pass

    def source(iteration):
        if iteration:
            raise Mine
        return [add(iteration)]

    offset = 5
    add = lambda number: number + offset  # noqa: E731
    pipe = spawned(source, method)
    assert drain(pipe, 1) == [[5]]
    with pytest.raises(Mine):
        pipe.run()


def test_a_pickler_of_ones_own_is_used():
    assert drain(spawned(lambda i: [i], py_callback_pickler=(cloudpickle, {"protocol": 4})), 1) == [[0]]
    with pytest.raises((AttributeError, pickle.PicklingError), match="local object"):
        spawned(lambda i: [i], py_callback_pickler=pickle)
    with pytest.raises(ValueError, match="dumps and loads"):
        spawned(lambda i: [i], py_callback_pickler="dill")


def test_what_cannot_be_pickled_is_explained():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="'fork' does not"):
        spawned(lambda _: [lock.locked()])


def test_a_function_of_a_module_that_workers_lack_can_go_by_value(monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook_cell", module := types.ModuleType("notebook_cell"))
    exec("def source(iteration): return [iteration]", vars(module))
    with pytest.raises(ModuleNotFoundError, match="unpickled the source"):
        spawned(module.source).run()
    assert drain(spawned(pickling.pickle_by_value(module.source)), 1) == [[0]]


SCRIPT = """
    import threading
    from feedline import fn, pipeline_def

    LOCK = threading.Lock()

    def outer(iteration):
        with LOCK:
            return [iteration]

    if GUARD:
        def inner(iteration):
            return outer(iteration + 1)

        graph = lambda: fn.external_source(inner, parallel=True)
        print(pipeline_def(graph, batch_size=1, py_start_method="spawn")().run()[0].at(0))
"""


def test_functions_of_a_script_work_on_either_side_of_its_guard(tmp_path):
    (script := tmp_path / "train.py").write_text(
        textwrap.dedent(SCRIPT).replace("GUARD", "__name__ == '__main__'")
    )
    assert python(script).stdout == "1\n"


def test_a_script_without_a_guard_is_told_so(tmp_path):
    (script := tmp_path / "train.py").write_text(textwrap.dedent(SCRIPT).replace("GUARD", "True"))
    assert "must do its work under `if __name__" in python(script, status=1).stderr
