import pytest

from feedline import fn
from tests.support.expressions import assert_all_as_dali, counting
from tests.support.pipelines import build, pull


@pytest.mark.dali
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("shapes", "layout"), [([(300, 2), (0, 1)], "HW"), ([(), ()], None)])
def test_shapes_and_properties_match_dali(shapes, layout):
    def graph(library, x):
        outputs = [
            x.shape(),
            x.shape(dtype=library.types.FLOAT),
            library.fn.shapes(x + 1, dtype=library.types.INT32),
        ]
        return [*outputs, x.property("layout"), library.fn.get_property(x, key="source_info")]

    assert_all_as_dali(graph, counting(*shapes), layouts=[layout])


def test_source_info_follows_a_sample_through_expressions(numbered_files):
    def graph():
        data, _ = fn.readers.file(files=numbered_files)
        return fn.copy(2 * data[:9])[::2].source_info(), fn.copy(data).source_info()

    for names in pull(build(graph, 3)):
        assert [bytes(name).decode() for name in names] == numbered_files[:3]


def test_an_unknown_key_is_refused():
    with pytest.raises(ValueError, match="'source_info', 'layout'"):
        fn.random.uniform().property("size")
