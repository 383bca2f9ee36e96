"""What the user is told when input is not UTF-8."""

import codecs

from pipeline.sources.findings import SourceError

NOT_UTF8 = "is not UTF-8; save the file as UTF-8"


def refuse_utf16(head: bytes, file: str) -> None:
    """Windows PowerShell writes UTF-16 by default; one message serves better than one for every line."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise SourceError(f"{file} is UTF-16; save it as UTF-8")
