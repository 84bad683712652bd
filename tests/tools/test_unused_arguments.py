from feedline import fn
from feedline._operators.catalogue import catalogue
from tools.unused_arguments import exercised, unused


def test_a_default_value_exercises_nothing():
    node = fn.flip(fn.zeros(), horizontal=1, vertical=1, depthwise=fn.zeros())._edge.node
    assert {name for _, name in exercised(node)} == {"vertical", "depthwise"}


def test_what_no_process_has_recorded_is_listed(tmp_path):
    (tmp_path / "1.txt").write_text("flip: vertical\n")
    (tmp_path / "2.txt").write_text("flip: depthwise\ncrop: horizontal\n")
    assert unused([catalogue()["flip"]], tmp_path) == {"flip": {"horizontal"}}
