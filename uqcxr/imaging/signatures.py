"""Telling what a file is from its first bytes, since its name may be wrong or have no ending."""

import re

HEAD_BYTES = 256

PICTURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
}
# DICOM comes first: its preamble is free, and may be a TIFF header (PS3.10 7.5).
_KINDS = {
    "DICOM": rb".{128}DICM|DICM\x02\0|[\x02\x08]\0[\0-\x20]\0|\0[\x02\x08]\0[\0-\x20][A-Z]{2}",
    **PICTURES,
    "an Office document": (
        rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|word/|mimetype)|\xd0\xcf\x11\xe0"
    ),
    "ZIP": rb"PK(\x03\x04|\x05\x06)",
    "a PDF document": rb"\s*%PDF",
    "an icon": rb"\0\0\x01\0[^\0]\0|icns",
    "a HEIC or AVIF picture": rb"....ftyp(hei|hev|mif1|avif)",
    "a video": rb"....ftyp|RIFF....AVI ",
    "a gzip, 7z or RAR archive": rb"\x1f\x8b|7z\xbc\xaf|Rar!",
    "a Git LFS pointer": rb"version https://git-lfs",
    "a web page": rb"(?i:\s*<(!doctype html|html))",
    "text": rb"[^\0-\x08\x0e-\x1a]+\Z|\xff\xfe|\xfe\xff",
}
_PATTERNS = {kind: re.compile(pattern, re.DOTALL) for kind, pattern in _KINDS.items()}


def kind_of(data: bytes) -> str | None:
    """Return "DICOM", "ZIP", a key of PICTURES, words for what else the file is, or None."""
    head = data[:HEAD_BYTES]
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.match(head)), None)
