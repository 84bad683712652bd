import pytest

from feedline import Loader
from tests.support.epochs import ids, numbered


@pytest.mark.jax
def test_jax_is_asked_for_the_rank_at_each_loop(monkeypatch):
    import jax

    loader = Loader(numbered(8, 2), "jax")
    assert len(loader) == 4
    monkeypatch.setattr(jax, "process_index", lambda: 1)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    assert len(loader) == 2 and ids(loader) == [[2, 3], [6, 7]]
    assert len(Loader(numbered(8, 2), "jax", rank=0, world_size=1)) == 4
