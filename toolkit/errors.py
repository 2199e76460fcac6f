"""The one error that users are expected to see."""


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the cause and the fix."""
