"""Any source of bytes as a plain file on this machine: fetched, unpacked or read from a pipe."""

import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from xopen import xopen

from toolkit.data import limits
from toolkit.data.corpus import reading
from toolkit.errors import InputError
from toolkit.system import expanded

STANDARD_INPUT = "-"
HUB_PREFIX = "hf://"
_PACKED = {".gz", ".bz2", ".xz", ".zst", ".zip"}
_PIECE = 1 << 22


@dataclass(frozen=True)
class File:
    name: str  # for messages
    suffix: str  # of what was packed
    content: IO[bytes]  # seekable
    sheet: str | None

    def start(self, size: int) -> bytes:
        self.content.seek(0)
        start = self.content.read(size)
        self.content.seek(0)
        return start


def split_sheet(source: str) -> tuple[str, str | None]:
    """`book.xlsx#Sheet 2` as the file and the sheet."""
    named = re.fullmatch(r"(.*?\.(?:xlsx|xls|ods))#(.*)", source)
    return (named[1], named[2]) if named and not Path(source).exists() else (source, None)


def is_pipe(source: object) -> bool:
    return isinstance(source, str) and (source == STANDARD_INPUT or expanded(source).is_fifo())


@contextmanager
def plain_file(source: str, *, limited: bool) -> Iterator[File]:
    name, sheet = split_sheet(source)
    if name.startswith(HUB_PREFIX):
        from toolkit import hub  # slow to import

        path = hub.data_file(name)
    else:
        path = expanded(name)
    with ExitStack() as stack:
        with reading(path):
            if name == STANDARD_INPUT:
                name, packed = "standard input", sys.stdin.buffer
            elif path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(path))
                path = Path(member := _only_member(archive, name))
                packed = stack.enter_context(archive.open(member))
            else:
                packed = stack.enter_context(xopen(path, "rb", threads=0))
        content = stack.enter_context(TemporaryFile())
        while piece := _next_piece(packed, name):
            content.write(piece)
            if limited and content.tell() > limits.MOST_BYTES:
                raise limits.too_large(name)
        content.seek(0)
        suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _PACKED]
        yield File(name, suffixes[-1] if suffixes else "", content, sheet)


def _next_piece(packed: IO[bytes], name: str) -> bytes:
    with reading(Path(name)):
        return packed.read(_PIECE)


def _only_member(archive: zipfile.ZipFile, name: str) -> str:
    members = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(members) != 1 or archive.getinfo(members[0]).flag_bits & 1:  # the bit for a password
        raise InputError(
            f"{name} must hold exactly one file and have no password. Unpack it first."
        )
    return members[0]
