"""Benchmark files from their makers' servers, kept in the user's cache.

Pooch checks each file, moves it into the cache once it is whole, and retries after a wrong MD5 or a
`RequestException`. Any other error is final.
"""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from sdg.display.progress import say, track
from sdg.errors import UserError

INSTEAD = "Give a local copy with --from PATH (DATA=PATH for make)."
MEBIBYTE = 2**20
RETRIES = 3
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


def download_all(name: str, checksums: Mapping[str, str | None]) -> Path:
    """The folder that holds the file at each URL, checked against its MD5 where one is published."""
    import pooch

    pooch.get_logger().setLevel("WARNING")  # its messages would bypass `say`
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sdg" / name
    urls = {url.rpartition("/")[2]: url for url in checksums}
    registry = {file: checksums[url] and f"md5:{checksums[url]}" for file, url in urls.items()}
    cache = pooch.Pooch(folder, "", registry, urls, retry_if_failed=RETRIES)
    for file, url in urls.items():
        try:
            cache.fetch(file, downloader=_transfer)
        except OSError as error:
            raise UserError(f"Cannot download {url} ({_first_cause(error)}). {INSTEAD}") from None
        except ValueError:
            raise UserError(f"Cannot download {url} (its MD5 is not the published one). {INSTEAD}") from None
    return folder


def _transfer(url: str, partial: str, _cache: object) -> None:
    """One attempt. Pooch's own downloader would save a web page, and draws its progress with tqdm."""
    import requests
    import urllib3

    say(f"Downloading {url} to {Path(partial).parent}")
    with requests.get(url, headers={"Accept-Encoding": "identity"}, stream=True, timeout=30) as response:
        if not response.ok:
            failure = requests.RequestException if response.status_code in TRANSIENT_STATUSES else OSError
            raise failure(f"HTTP error {response.status_code}: {response.reason}")
        if response.headers.get("Content-Type", "").lower().startswith("text/html"):
            raise OSError("the server sent a web page")
        mebibytes = math.ceil((response.raw.length_remaining or 1) / MEBIBYTE)
        with Path(partial).open("wb") as file, track(f"{url.rpartition('/')[2]}, MiB", mebibytes) as advance:
            try:
                # Some servers label a .gz file as gzip-encoded, and its MD5 is that of the packed bytes.
                for chunk in response.raw.stream(MEBIBYTE, decode_content=False):
                    file.write(chunk)
                    advance()
            except urllib3.exceptions.HTTPError:
                raise requests.RequestException("it was cut short") from None


def _first_cause(error: BaseException) -> BaseException:
    """requests wraps a short reason, such as "Connection refused", in several long ones."""
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    return _first_cause(cause) if cause else error
