"""Servers on loopback: a web server and one that speaks Google Cloud Storage's protocol, and moto's S3."""

import json
import logging
import os
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

# Dummy keys, and no look-up of anything anywhere else.
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "NO_GCE_CHECK": "true",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


class Traffic:
    """What a server has been asked, and how it is to misbehave."""

    def __init__(self):
        self._lock = threading.Lock()
        self.reset()

    def reset(self):
        self.requests, self.faults, self.latency, self.busy, self.busiest = [], [], 0, 0, 0

    @contextmanager
    def request(self, path):
        """Gives the next fault: a status, "cut", "stall" or None."""
        with self._lock:
            self.requests.append(path)
            self.busy += 1
            self.busiest = max(self.busiest, self.busy)
            fault = self.faults.pop(0) if self.faults else None
        time.sleep(1 if fault == "stall" else self.latency)
        with self._lock:
            self.busy = max(0, self.busy - 1)
        yield fault


class _Web(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.fault == "cut" else body)
        self.close_connection = self.fault == "cut"

    def send_file(self, path):
        if not path.is_file():
            return self.send(404)
        status = path.stat()
        tag, size, wanted = f'"{status.st_mtime_ns}"', status.st_size, self.headers.get("Range")
        if not wanted or not self.server.has_ranges:
            return self.send(200, path.read_bytes(), ETag=tag)
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        if first >= size:
            return self.send(416, Content_Range=f"bytes */{size}")
        with open(path, "rb") as file:
            file.seek(first)
            body = file.read(min(last + 1 - first, self.server.longest_range, size))
        return self.send(206, body, ETag=tag, Content_Range=f"bytes {first}-{first + len(body) - 1}/{size}")

    def do_GET(self):
        with self.server.traffic.request(self.path) as self.fault:
            if isinstance(self.fault, int):
                self.send(self.fault)
            else:
                self.answer(urlsplit(self.path))

    def answer(self, url):
        path = self.server.root / unquote(url.path).lstrip("/")
        if not path.is_dir():
            return self.send_file(path)
        names = ["../", "?C=N;O=D", *(quote(each.name) + "/" * each.is_dir() for each in path.iterdir())]
        page = "".join(f'<a href="{name}">link</a>' for name in names)
        return self.send(200, page.encode(), Content_Type="text/html")


class _Gcs(_Web):
    PAGE = 3

    def send_json(self, content):
        self.send(200, json.dumps(content).encode(), Content_Type="application/json")

    def answer(self, url):
        bucket, _, name = url.path.partition("/storage/v1/b/")[2].partition("/o")
        root, name, query = self.server.root / bucket, unquote(name[1:]), dict(parse_qsl(url.query))

        def described(name):
            status = (root / name).stat()
            return {
                "bucket": bucket,
                "name": name,
                "size": str(status.st_size),
                "generation": str(status.st_mtime_ns),
            }

        if query.get("alt") == "media":
            return self.send_file(root / name)
        if name:
            return self.send_json(described(name)) if (root / name).is_file() else self.send(404)
        prefix, start = query.get("prefix", ""), int(query.get("pageToken", 0))
        names = (each.relative_to(root).as_posix() for each in root.rglob("*") if each.is_file())
        rests = (name.removeprefix(prefix).partition("/") for name in names if name.startswith(prefix))
        found = sorted({prefix + head + slash for head, slash, _ in rests})
        page = found[start : start + self.PAGE]
        content = {
            "kind": "storage#objects",
            "items": [described(name) for name in page if not name.endswith("/")],
            "prefixes": [name for name in page if name.endswith("/")],
        }
        return self.send_json(
            content | ({"nextPageToken": str(start + self.PAGE)} if found[start + self.PAGE :] else {})
        )


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def _serving(server, traffic):
    server.traffic, server.endpoint = traffic, f"http://127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def serve_folder(root, as_gcs=False):
    """With `as_gcs`, the folders in `root` are buckets."""
    server = _Server(("127.0.0.1", 0), _Gcs if as_gcs else _Web)
    server.root, server.has_ranges, server.longest_range = Path(root), True, 1 << 40
    return _serving(server, Traffic())


def serve_s3():
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto, traffic = create_backend_app("s3"), Traffic()

    def application(environment, start_response):
        with traffic.request(environment["PATH_INFO"]) as fault:
            if not isinstance(fault, int):
                return moto(environment, start_response)
            start_response(f"{fault} Fault", [("Content-Length", "0")])
            return []

    return _serving(make_server("127.0.0.1", 0, application, threaded=True), traffic)


def upload_to_s3(endpoint, folder, bucket):
    import boto3

    client = boto3.client("s3", endpoint_url=endpoint)
    client.create_bucket(Bucket=bucket)
    for path in Path(folder).rglob("*"):
        if path.is_file():
            client.put_object(Bucket=bucket, Key=path.relative_to(folder).as_posix(), Body=path.read_bytes())
    client.close()
