from xml.etree import ElementTree

from feedline import Pipeline, fn
from tests.support.pipelines import build


def test_a_notebook_shows_the_graph_and_the_batch():
    pipe = build(lambda: fn.ones(shape=[9, 9], name="<&>") * fn.random.uniform())
    picture = ElementTree.fromstring(pipe._repr_svg_())
    texts = [each.text for each in picture if each.tag.endswith("text")]
    assert {"fn.ones '<&>'", "fn.random.uniform", "output 0"} < set(texts)
    assert sum(each.tag.endswith("path") for each in picture) == 3
    assert pipe.run()[0]._repr_html_().count("data:image/png") == 4 and Pipeline()._repr_svg_() is None
