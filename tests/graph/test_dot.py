from feedline import fn
from tests.support.pipelines import build


def test_the_dot_file_has_every_edge_and_names_stay_text(tmp_path):
    pipe = build(lambda: fn.flip(fn.external_source(name='a"];b\\'), horizontal=fn.random.coin_flip()))
    pipe.save_graph_to_dot_file(tmp_path / "graph.dot", use_colors=True)
    text = (tmp_path / "graph.dot").read_text()
    assert "n0 -> n2" in text and 'n1 -> n2 [label="horizontal"]' in text and "n2 -> out0" in text
    assert 'a\\"];b' in text and 'a"]' not in text
