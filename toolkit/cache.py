"""Work that is kept between commands. Any of it can be deleted, and is then done again."""

import atexit
import os
import shutil
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from platformdirs import user_cache_path

from toolkit import progress
from toolkit.storage import files_under, remove_abandoned

MOST_BYTES = 4 * 10**9
_SECONDS_IN_USE = 3600  # since an entry was last asked for; another process may be reading it
_KINDS = ("stage2", "features", "graphs", "vectors", "received", "written")


def cache_folder() -> Path:
    return user_cache_path("toolkit", appauthor=False)


def cache_entry(kind: str, key: str) -> Path:
    """A folder that can be written to, which holds the entry if it was made before."""
    entry = cache_folder() / kind / key
    try:
        entry.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=entry).close()
        os.utime(entry)
    except OSError:
        spare = _spare_folder(cache_folder()) / kind / key
        spare.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            for path in () if any(spare.iterdir()) else files_under(entry):
                (copy := spare / path.relative_to(entry)).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, copy)
        return spare
    with suppress(OSError):  # another process may be making room too
        _make_room()
    return entry


@cache
def _spare_folder(unwritable: Path) -> Path:
    progress.warn(f"{unwritable} cannot be written to, so this command's work is not cached.")
    atexit.register(shutil.rmtree, spare := mkdtemp(prefix="toolkit-"), ignore_errors=True)
    return Path(spare)


def _make_room() -> None:
    """Keep the entries that were used last, up to the cap."""
    entries = [entry for kind in _KINDS for entry in cache_folder().glob(f"{kind}/*/")]
    size = 0
    for used, entry in sorted(((e.stat().st_mtime, e) for e in entries), reverse=True):
        remove_abandoned(entry)
        size += sum(path.stat().st_size for path in files_under(entry))
        if size > MOST_BYTES and time.time() - used > _SECONDS_IN_USE:
            shutil.rmtree(entry, ignore_errors=True)
