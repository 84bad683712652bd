from feedline import fn
from tests.support.pipelines import build, numbered


def test_explain_lists_operators_in_order_and_says_where_fusion_ends(numbered_files, capsys):
    def graph():
        data, labels = numbered(numbered_files, 4)
        return fn.flip(fn.decoders.image(data), horizontal=fn.random.coin_flip()), labels

    build(graph).explain()
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "#1 fn.readers.file 'Reader'() reads in parallel",
        "#2 fn.random.coin_flip() whole batch; stored",
        "#3 fn.decoders.image(#1.0) whole batch; may fuse with its user",
        "#4 fn.flip(#3, horizontal=#2) whole batch; stored",
        "outputs: #4, #1.1",
    ]
