"""A file's text and checksum."""

from __future__ import annotations

import codecs
import hashlib
import os
from collections.abc import Iterable, Iterator
from typing import AnyStr

from ..errors import FileError, Place

# Below the size at which malloc maps fresh pages for each read.
CHUNK = 120 * 1024
UTF8 = "utf-8-sig"
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def read_chunks(path: str, encoding: str, name: str | None = None) -> Iterator[str]:
    """The text, piece by piece, with CRLF as LF. `name` is what errors call the file."""
    return unix_lines(decoded(path, encoding, name or path), "\r", "\n")


def checksum(path: str, encoding: str, name: str) -> str:
    """SHA-256 of that text in UTF-8."""
    digest = hashlib.sha256()
    chunks = _bytes(path, name) if encoding == UTF8 else map(str.encode, decoded(path, encoding, name))
    mark = codecs.BOM_UTF8 if encoding == UTF8 else b""
    for chunk in unix_lines(chunks, b"\r", b"\n"):
        digest.update(chunk.removeprefix(mark))
        mark = b""
    return digest.hexdigest()


def stamp(path: str, name: str) -> tuple[int, int]:
    """The size and the time of the last change, by which a file is known to be the one whose checksum was taken."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise _unreadable(name, error) from None
    return status.st_size, status.st_mtime_ns


def decoded(path: str, encoding: str, name: str) -> Iterator[str]:
    decoder, offset = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for data in _bytes(path, name):
            offset += len(data)
            if text := decoder.decode(data):
                yield text
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            offset -= len(error.object) - error.start
        raise FileError(
            f"this is not {encoding.removesuffix('-sig').upper()} text",
            place=Place(name, _line_at(path, name, offset)),
            hint="save the file as UTF-8, or name its encoding (such as cp1252 or utf-16) with the `encoding` setting. "
            "If it is a dump with raw binary data, take it again with --hex-blob.",
        ) from None


def unix_lines(chunks: Iterable[AnyStr], cr: AnyStr, lf: AnyStr) -> Iterator[AnyStr]:
    held = nothing = cr[:0]
    for chunk in chunks:
        if held or cr in chunk:
            whole, held = held + chunk, cr if chunk.endswith(cr) else nothing
            chunk = whole.removesuffix(held).replace(cr + lf, lf)
        if chunk:
            yield chunk
    if held:
        yield held


def _bytes(path: str, name: str) -> Iterator[bytes]:
    # Without a file object, which costs as much as reading a small file.
    try:
        descriptor = os.open(path, _READING)
        try:
            while data := os.read(descriptor, CHUNK):
                yield data
        finally:
            os.close(descriptor)
    except OSError as error:
        raise _unreadable(name, error) from None


def _line_at(path: str, name: str, offset: int) -> int:
    line = 1
    for data in _bytes(path, name):
        line, offset = line + data.count(b"\n", 0, max(offset, 0)), offset - len(data)
    return line


def _unreadable(name: str, error: OSError) -> FileError:
    return FileError(f"cannot be read: {error.strerror}", place=Place(name))
