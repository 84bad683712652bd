"""Fixtures that publish a folder on a server."""

import itertools
from contextlib import ExitStack

import pytest

from tests.support import servers

_BUCKETS = (f"bucket{number}" for number in itertools.count())


class Site:
    """Write files into `folder`; `publish()` then gives its URL."""

    def __init__(self, protocol, server, folder):
        self.protocol, self.server, self.folder, self.traffic = protocol, server, folder, server.traffic

    def publish(self):
        if self.protocol == "s3":
            servers.upload_to_s3(self.server.endpoint, self.folder, self.folder.name)
        self.traffic.reset()
        prefix = f"{self.server.endpoint}/" if self.protocol == "http" else f"{self.protocol}://"
        return prefix + self.folder.name


def _site(protocol, tmp_path, monkeypatch):
    import fsspec.config

    for name, value in servers.OFFLINE.items():
        monkeypatch.setenv(name, value)
    (folder := tmp_path / "served" / next(_BUCKETS)).mkdir(parents=True)
    with ExitStack() as stack:
        serving = (
            servers.serve_s3() if protocol == "s3" else servers.serve_folder(folder.parent, protocol == "gs")
        )
        server = stack.enter_context(serving)
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "STORAGE_EMULATOR_HOST"):
            monkeypatch.setenv(name, server.endpoint)
        for name in ("gs", "gcs"):
            monkeypatch.setitem(fsspec.config.conf, name, {"token": "anon", "endpoint_url": server.endpoint})
        yield Site(protocol, server, folder)


@pytest.fixture(
    params=["http", pytest.param("s3", marks=pytest.mark.slow), pytest.param("gs", marks=pytest.mark.slow)]
)
def site(request, tmp_path, monkeypatch):
    yield from _site(request.param, tmp_path, monkeypatch)


@pytest.fixture
def web(tmp_path, monkeypatch):
    yield from _site("http", tmp_path, monkeypatch)
