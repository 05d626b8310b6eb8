"""Zip and tar files, unpacked into a scratch folder."""

import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

from sdg.errors import UserError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def unpack(archive: Path, scratch: Path) -> None:
    try:
        if archive.suffix.lower() == ".zip":
            # zipfile drops `..` and drive names from members, and writes a link as a plain file.
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(scratch)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(scratch, filter="data")
    except tarfile.FilterError as error:
        raise UserError(f"{archive} is unsafe to unpack: {error}.") from None
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, RuntimeError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise UserError(
            f"{archive} is not a whole archive ({reason}). It may be a download cut short, or a saved web page."
        ) from None
