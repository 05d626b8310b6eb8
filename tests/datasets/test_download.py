"""Downloads from a server on this machine that fails in set ways."""

import gzip
import hashlib
import random
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from sdg.datasets.benchmarks import cifar10c, digits, domainnet
from sdg.datasets.download import MEBIBYTE, RETRIES, download_all
from sdg.errors import UserError

CONTENT = gzip.compress(random.Random(0).randbytes(2 * MEBIBYTE), compresslevel=0)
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
    """Each request takes the next of its `answers`. A number honours a range, and sends that many bytes at most."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = self.server.answers.pop(0)
            start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
            self.server.starts.append(start)
            if isinstance(answer, str):
                status, headers, body = ANSWERS[answer]
            elif start < len(CONTENT):
                status, headers = 206 if start else 200, {"Content-Length": len(CONTENT) - start}
                body = CONTENT[start : start + answer]
            else:
                status, headers, body = 416, {}, b""
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/file.gz"
        server.starts = []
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
    ("answer", "reason", "attempts"),
    [
        ("changed", "its MD5 is not the published one", 1 + RETRIES),
        ("busy", "HTTP error 503: Service Unavailable", 1 + RETRIES),
        ("web page", "the server sent a web page", 1),
        ("missing", "HTTP error 404: Not Found", 1),
    ],
)
def test_a_failure_is_named_and_leaves_no_file(server, cache, answer, reason, attempts):
    server.answers = [answer] * attempts + ["whole"]
    with pytest.raises(UserError, match=rf"Cannot download {server.url} \({reason}\)\. .*--from"):
        download_all("set", {server.url: MD5})
    assert (server.answers, list(cache.iterdir())) == (["whole"], [])


def test_a_download_goes_on_where_it_broke_however_often(server, cache):
    server.answers = [300_000] * 7
    assert (download_all("set", {server.url: MD5}) / "file.gz").read_bytes() == CONTENT
    assert server.starts == list(range(0, len(CONTENT), 300_000))


def test_the_next_command_resumes(server, cache):
    server.answers = [1000, *[0] * (1 + RETRIES), len(CONTENT)]
    with pytest.raises(UserError, match="it was cut short"):
        download_all("set", {server.url: MD5})
    assert [path.name for path in cache.iterdir()] == ["file.gz.part"]
    assert (download_all("set", {server.url: MD5}) / "file.gz").read_bytes() == CONTENT
    assert server.starts[-1] == 1000


@pytest.mark.parametrize(("part", "requests"), [(CONTENT, 1), (b"stale", 2), (CONTENT + b"more", 2)], ids=range(3))
def test_what_was_left_by_another_command_is_checked(server, cache, part, requests):
    cache.mkdir(parents=True)
    (cache / "file.gz.part").write_bytes(part)
    server.answers = [len(CONTENT)] * requests
    download_all("set", {server.url: MD5})
    assert ({path.name: path.read_bytes() for path in cache.iterdir()}, server.answers) == ({"file.gz": CONTENT}, [])


@pytest.mark.parametrize("benchmark", [cifar10c, digits, domainnet])
def test_every_download_has_its_own_md5(benchmark):
    sums = benchmark.DOWNLOADS.values()
    assert len({md5 for md5 in sums if len(bytes.fromhex(md5)) == 16}) == len(sums)


def test_a_refused_connection_is_named_briefly(cache):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match=r"file.gz \(\[\w+ \d+\] [^()]+\)\. Give"):
            download_all("set", {f"http://127.0.0.1:{deaf.getsockname()[1]}/file.gz": MD5})


def test_a_damaged_copy_in_the_cache_is_replaced(server, cache):
    cache.mkdir(parents=True)
    (cache / "file.gz").write_bytes(CONTENT[:9])
    server.answers = ["whole"]
    assert (download_all("set", {server.url: MD5}) / "file.gz").read_bytes() == CONTENT


def test_progress_is_counted_in_mebibytes(server, monkeypatch, capsys):
    monkeypatch.setattr("sdg.display.progress.SECONDS_BETWEEN_LINES", 0)
    server.answers = ["whole"]
    download_all("set", {server.url: MD5})
    assert "file.gz, MiB: 3/3" in capsys.readouterr().err
