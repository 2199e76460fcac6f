"""Text on its way from and to the operating system."""

import os
from pathlib import Path

from toolkit.runtime.text import well_formed


def from_system(text: str) -> str:
    """A file name or an argument. Python leaves UTF-8 bytes undecoded in an ASCII locale."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeEncodeError:
        return well_formed(text)


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal or a file format would act on."""
    return "".join(c if c.isprintable() else " " for c in from_system(text))


def expanded(path: str | Path) -> Path:
    """With ~ as the home folder. pathlib would fail on a name such as Excel's ~$rows.xlsx."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def may_have_gpu() -> bool:
    """Without loading torch to ask. WSL has the second of these files."""
    return os.name == "nt" or any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg")))
