"""Web servers as they behave in the field."""

import gzip
import time
from urllib.parse import urlsplit

import pytest

from feedline._formats import storage
from feedline._formats.records.kinds import write_index
from feedline._formats.storage import Entry, RemoteError
from tests.support import records


def answering(web, answer):
    """`answer(handler, usual)` takes the place of the server's own, which `usual()` gives."""

    class Handler(web.server.RequestHandlerClass):
        def answer(self, url):
            answer(self, lambda: super(Handler, self).answer(url))

    web.server.RequestHandlerClass = Handler
    return web.publish()


def test_an_index_page_is_read_as_html(web):
    page = f"""<a href="jack-o'-lantern/">1</a> <A class=x HREF=plain.jpg>2</A> <a href="a&amp;b%20c.jpg">3</a>
        <a href="/{web.folder.name}/full.jpg">4</a> <!-- <a href="old.jpg">5</a> --> <a href="/elsewhere">6</a>
        <a href="./x/y.jpg">7</a> <a href="mailto:someone">8</a> <a href="#top">9</a> <a href="./">10</a>"""
    root = answering(web, lambda handler, _: handler.send(200, page.encode(), Content_Type="text/html"))
    assert storage.entries(root) == [
        Entry("a&b c.jpg", False),
        Entry("full.jpg", False),
        Entry("jack-o'-lantern", True),
        Entry("plain.jpg", False),
    ]


def test_a_folder_without_an_index_page_is_not_taken_for_empty(web):
    root = answering(web, lambda handler, _: handler.send(200, b"<List/>", Content_Type="application/xml"))
    with pytest.raises(RemoteError, match="needs an index page"):
        storage.entries(root)


def test_a_file_that_is_labelled_as_gzip_comes_as_it_is_stored(web):
    def labelled(handler, usual):
        send = type(handler).send
        handler.send = lambda *given, **headers: send(handler, *given, **headers, Content_Encoding="gzip")
        usual()

    (web.folder / "a.tar.gz").write_bytes(packed := gzip.compress(bytes(range(256)) * 9))
    url = f"{answering(web, labelled)}/a.tar.gz"
    assert storage.stat(url).size == len(packed) and storage.read(url).tobytes() == packed
    assert storage.read(url, 20, 50).tobytes() == packed[20:70]


@pytest.mark.parametrize("is_redirected", [False, True])
def test_a_signed_url_is_sent_as_it_is(web, tmp_path, is_redirected):
    records.write("tfrecord", web.folder / "a", [b"x", b"y"])
    signed = f"/{web.folder.name}/a?credential=a%2Fb%3A%7E&signature=c%2Bd%3D"

    def guarded(handler, usual):
        if handler.path == "/latest":
            return handler.send(302, Location=signed)
        return usual() if handler.path == signed else handler.send(403)

    answering(web, guarded)
    url = web.server.endpoint + ("/latest" if is_redirected else signed)
    assert write_index(url, str(tmp_path / "index"))[1] == 2


def test_a_folders_query_goes_to_its_files(web):
    (web.folder / "a b").write_bytes(b"1")
    assert storage.read(storage.join(f"{web.publish()}?token=x", "a b")).tobytes() == b"1"
    assert web.traffic.requests == [f"/{web.folder.name}/a%20b?token=x"]


def test_a_pause_that_the_server_asks_for_is_kept(web, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "1")
    (web.folder / "a").write_bytes(b"1")
    times = []

    def limited(handler, usual):
        times.append(time.monotonic())
        return usual() if times[-1] > times[0] + 0.9 else handler.send(429, Retry_After=1)

    assert storage.read(f"{answering(web, limited)}/a").tobytes() == b"1"


def test_the_environments_proxy_is_used(web, monkeypatch):
    """The server is its own proxy, and can tell by the whole URL in the request."""
    (web.folder / "a").write_bytes(b"1")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", web.server.endpoint)
    assert storage.read(f"{web.publish()}/a").tobytes() == b"1"
    assert urlsplit(web.traffic.requests[0]).scheme == "http"
