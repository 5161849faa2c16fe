"""Text from outside, such as a file's name, made safe to show."""

import re

_NEEDED = re.compile("[\xa0\u200c\u200d\u202f\U0001f000-\U0001faff\U000e0020-\U000e007f]")


def is_printable(text: str) -> bool:
    """No-break spaces count, as do emoji newer than Python's tables, and the joiners and tags that some need."""
    return _NEEDED.sub("", text).isprintable()


def printable(text: str) -> str:
    """With Python's escapes for whatever a terminal would obey, or could not spell."""
    if is_printable(text):
        return text
    return "".join(character if is_printable(character) else ascii(character)[1:-1] for character in text)


def file_name(text: str) -> str:
    """Only what is safe in a file's name on any system, and in a shell."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:64]
