"""Text files, plain or compressed, streamed a line at a time."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xopen import xopen

from toolkit.errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into a message."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} ({reason}). Name a whole, readable file.") from error


def read_lines(paths: Sequence[Path]) -> Iterator[str]:
    """Every line that is not blank, without its outer spaces."""
    for path in paths:
        with reading(path), xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
            yield from filter(None, map(str.strip, file))
