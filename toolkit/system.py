"""Text on its way from and to the operating system."""


def from_system(text: str) -> str:
    """A file name or an argument. Python leaves UTF-8 bytes undecoded in an ASCII locale."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal or a file format would act on."""
    return "".join(c if c.isprintable() else " " for c in from_system(text))
