"""Text on its way from and to the operating system."""


def from_system(text: str) -> str:
    """A file name or an argument. Python leaves UTF-8 bytes undecoded in an ASCII locale."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeEncodeError:
        return well_formed(text)


def well_formed(text: str) -> str:
    """JSON and Python can hold half of an emoji, which no tokenizer and no file takes."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal or a file format would act on."""
    return "".join(c if c.isprintable() else " " for c in from_system(text))
