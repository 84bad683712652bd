"""Recognises what downloads, checkouts and copies leave in place of the file that was wanted."""

import re

_TEXT = rb"(?i)(?:\xef\xbb\xbf)?\s*"
_KINDS = [
    (_TEXT + rb"(?:<\?xml.*)?<svg", "an SVG drawing", "render it to PNG"),
    (
        _TEXT + rb"(?:<\?xml.*)?<(?:!doctype html|html|head|body|script|title|h1|!--)",
        "an HTML page",
        "download it again",
    ),
    (_TEXT + rb"<\?xml", "an XML document", "download it again"),
    (_TEXT + rb'[\[{]\s*["{]', "a JSON document", "download it again"),
    (rb"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull`"),
    (rb"(?:\.\./)*(?:\.git)?/annex/objects/", "a git-annex pointer", "run `git annex get`"),
    (rb"data:\w+/|/9j/|iVBORw0KGgo", "base64 text", "decode the text first"),
    (rb"\0\x05\x16\x07", "a macOS metadata file (AppleDouble)", "leave it out"),
    (rb"....ftyp(?:he[ivm]|mif1|msf1)", "a HEIF (HEIC) picture", "convert it to JPEG"),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL picture", "convert it to JPEG or PNG"),
    (rb"%PDF", "a PDF document", "render it to PNG"),
    (rb"\x1f\x8b", "gzip data", "decompress it"),
    (rb"PK\x03\x04", "a ZIP archive", "unpack it"),
    (
        rb"\x89PNG(?:\n\x1a\n|\r\r\n|\r\n\x1a\r\n)",
        "a PNG that was copied as text",
        "copy it again in binary mode",
    ),
    (
        rb"\xef\xbf\xbd(?:\xef\xbf\xbd|PNG)|\xc3\xbf\xc3\x98",
        "an image that was saved as text",
        "save it in binary mode",
    ),
]
_HEAD = 1024


def what_it_is(data: bytes | memoryview, wanted: str) -> str | None:
    """A cause for data that is not `wanted` ("an image"), if it is one of the usual suspects."""
    head = bytes(data[:_HEAD])
    if not head:
        return "the file is empty"
    if not any(head):
        return f"not {wanted} but zero bytes, as an interrupted copy leaves them; copy it again"
    for signature, kind, cure in _KINDS:
        if re.match(signature, head, re.DOTALL):
            return f"not {wanted} but {kind}; {cure}"
    if re.fullmatch(rb"[\t\r\n -~]+", head):
        return f"not {wanted} but text, which starts with {head[:40].decode()!r}"
    return None
