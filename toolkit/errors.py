"""The errors that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the cause and the fix."""


class HubBusy(ConnectionError):
    """The hub has failed for now. That is not a reason to take another model."""


class FailedToTrain(RuntimeError):
    """A model has not learnt even its own rows, so its score says nothing of its method."""


class CellsFailed(RuntimeError):
    """A sweep has ended without some of its cells. The others are saved and reported."""


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of an optional feature."""
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib.metadata import requires

        # By their own names, which works however the toolkit itself was installed.
        listed = (line.partition(";") for line in requires("toolkit") or ())
        packages = " ".join(f'"{name}"' for name, _, marker in listed if f'"{extra}"' in marker)
        raise InputError(f"{feature} needs {error.name}. Run: pip install {packages}") from error
