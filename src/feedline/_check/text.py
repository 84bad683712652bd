"""Names of files as they are shown."""


def printable(text: str) -> str:
    """Control characters in a name, which a terminal would obey, become escapes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
