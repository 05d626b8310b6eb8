"""Benchmark files from their makers' servers, kept in the user's cache.

Pooch checks each file, moves it into the cache once it is whole, and retries after a wrong MD5 or a
`RequestException`. Any other error is final.
"""

import math
import os
from collections.abc import Mapping
from contextlib import nullcontext
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock

from sdg.display.progress import say, track
from sdg.errors import UserError

INSTEAD = "Give a local copy with --from PATH (DATA=PATH for make)."
MEBIBYTE = 2**20
RETRIES = 3
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


def download_all(name: str, checksums: Mapping[str, str]) -> Path:
    """The folder that holds the file at each URL, checked against its MD5."""
    import pooch

    pooch.get_logger().setLevel("WARNING")  # its messages would bypass `say`
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sdg" / name
    urls = {url.rpartition("/")[2]: url for url in checksums}
    registry = {file: f"md5:{checksums[url]}" for file, url in urls.items()}
    cache = pooch.Pooch(folder, "", registry, urls, retry_if_failed=RETRIES)
    for file, url in urls.items():
        try:
            # Two commands must not write one `.part` file. A cache that is whole may be read-only.
            with nullcontext() if (folder / file).exists() else FileLock(folder.with_suffix(".lock")):
                cache.fetch(file, downloader=_transfer)
        except OSError as error:
            raise UserError(f"Cannot download {url} ({_first_cause(error)}). {INSTEAD}") from None
        except ValueError:
            raise UserError(f"Cannot download {url} (its MD5 is not the published one). {INSTEAD}") from None
    return folder


def _transfer(url: str, whole: str, _cache: object) -> None:
    """One of pooch's attempts. Its own downloader cannot resume, and would save a web page.

    What has arrived stays in a `.part` file, also for the next command. A lost connection counts as a failed
    attempt only if it brought nothing new.
    """
    import requests

    part = Path(whole).with_name(f"{url.rpartition('/')[2]}.part")
    say(f"Downloading {url} to {part.parent}")
    while True:
        before = _size(part)
        try:
            _continue(url, part)
        except requests.RequestException:
            if _size(part) <= before:
                raise
        else:
            part.replace(whole)
            return


def _continue(url: str, part: Path) -> None:
    import requests
    import urllib3

    have = _size(part)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left, and the MD5 tells whether that is right
        if not response.ok:
            failure = requests.RequestException if response.status_code in TRANSIENT_STATUSES else OSError
            raise failure(f"HTTP error {response.status_code}: {response.reason}")
        if response.headers.get("Content-Type", "").lower().startswith("text/html"):
            raise OSError("the server sent a web page")
        kept = have if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0  # or else it starts again
        mebibytes = kept // MEBIBYTE + math.ceil((response.raw.length_remaining or 1) / MEBIBYTE)
        with (
            part.open("ab" if kept else "wb") as file,
            track(f"{part.stem}, MiB", mebibytes, kept // MEBIBYTE) as advance,
        ):
            try:
                # Some servers label a .gz file as gzip-encoded, and its MD5 is that of the packed bytes.
                for chunk in response.raw.stream(MEBIBYTE, decode_content=False):
                    file.write(chunk)
                    advance()
            except urllib3.exceptions.HTTPError:
                raise requests.RequestException("it was cut short") from None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _first_cause(error: BaseException) -> BaseException:
    """requests wraps a short reason, such as "Connection refused", in several long ones."""
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    return _first_cause(cause) if cause else error
