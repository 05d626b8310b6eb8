"""Downloads from a server on this machine that fails in set ways."""

import gzip
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from sdg.datasets.download import MEBIBYTE, RETRIES, download_all
from sdg.errors import UserError

CONTENT = gzip.compress(bytes(2 * MEBIBYTE), compresslevel=0)
MD5 = hashlib.md5(CONTENT).hexdigest()
ANSWERS = {
    "whole": (200, {}, CONTENT),
    "labelled gzip": (200, {"Content-Encoding": "gzip"}, CONTENT),
    "cut short": (200, {"Content-Length": len(CONTENT)}, CONTENT[:-9]),
    "changed": (200, {}, CONTENT[::-1]),
    "web page": (200, {"Content-Type": "text/html; charset=utf-8"}, b"<p>Sign in"),
    "busy": (503, {}, b""),
    "missing": (404, {}, b""),
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    return tmp_path / "sdg" / "set"


@pytest.fixture
def server(cache):
    """Each request takes the next of its `answers`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = ANSWERS[self.server.answers.pop(0)]
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/file.gz"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("answers", [["busy", "cut short", "changed", "whole"], ["labelled gzip"]], ids=str)
def test_a_file_arrives_whole_and_is_fetched_once(server, cache, answers):
    server.answers = [*answers, "missing"]
    for _ in range(2):
        assert download_all("set", {server.url: MD5}) == cache
    assert {path.name: path.read_bytes() for path in cache.iterdir()} == {"file.gz": CONTENT}
    assert server.answers == ["missing"]


@pytest.mark.parametrize(
    ("answer", "checksum", "reason", "attempts"),
    [
        ("cut short", None, "it was cut short", 1 + RETRIES),
        ("changed", MD5, "its MD5 is not the published one", 1 + RETRIES),
        ("busy", None, "HTTP error 503: Service Unavailable", 1 + RETRIES),
        ("web page", None, "the server sent a web page", 1),
        ("missing", None, "HTTP error 404: Not Found", 1),
    ],
)
def test_a_failure_is_named_and_leaves_no_file(server, cache, answer, checksum, reason, attempts):
    server.answers = [answer] * attempts + ["whole"]
    with pytest.raises(UserError, match=rf"Cannot download {server.url} \({reason}\)\. .*--from"):
        download_all("set", {server.url: checksum})
    assert (server.answers, list(cache.iterdir())) == (["whole"], [])


def test_a_refused_connection_is_named_briefly(cache):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match=r"file.gz \(\[\w+ \d+\] [^()]+\)\. Give"):
            download_all("set", {f"http://127.0.0.1:{deaf.getsockname()[1]}/file.gz": None})


def test_a_damaged_copy_in_the_cache_is_replaced(server, cache):
    cache.mkdir(parents=True)
    (cache / "file.gz").write_bytes(CONTENT[:9])
    server.answers = ["whole"]
    assert (download_all("set", {server.url: MD5}) / "file.gz").read_bytes() == CONTENT


def test_progress_is_counted_in_mebibytes(server, monkeypatch, capsys):
    monkeypatch.setattr("sdg.display.progress.SECONDS_BETWEEN_LINES", 0)
    server.answers = ["whole"]
    download_all("set", {server.url: None})
    assert "file.gz, MiB: 3/3" in capsys.readouterr().err
