"""Names of files as they are shown."""

from feedline._formats import storage


def portable(path: str) -> str:
    """For a report that others will read: a name that is UTF-8 on disk comes as such, whatever the locale."""
    try:
        return storage.encoded(path).decode()
    except UnicodeError:
        return path


def printable(text: str) -> str:
    """Control characters in a name, which a terminal would obey, become escapes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
