"""How much input is too much. `predict` streams, and has a limit on each text alone."""

from toolkit.errors import InputError

MOST_ROWS = 2_000_000
MOST_CLASSES = 2_000
MOST_COLUMNS = 2_000
LONGEST_TEXT = 1_000_000  # characters
MOST_BYTES = 1_000_000_000  # unpacked
MOST_SHEET_CELLS = 50_000_000  # up to the last one in use, since a sheet is read as a rectangle


def too_large(name: str) -> InputError:
    return InputError(
        f"{name} unpacks to more than {MOST_BYTES / 1e9:g} GB. Use a sample, or fewer columns."
    )


def too_many_rows(name: str) -> InputError:
    return InputError(f"{name} has more than {MOST_ROWS:,} rows. Use a sample of them.")


def too_long(place: str) -> InputError:
    return InputError(
        f"There are more than {LONGEST_TEXT:,} characters in {place}. Shorten or split that text."
    )
