"""A file's bytes, wherever they come from and however they are compressed."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from covary.data.errors import DataError
from covary.io.limits import check_expansion, check_memory

_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}
_CHUNK = 2**22


@dataclass(frozen=True)
class Source:
    """Uncompressed bytes: a file on disk, or, for pipes and compressed files, a copy in memory."""

    path: Path
    content: bytes | None = None

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.content is None else len(self.content)

    @property
    def suffix(self) -> str:
        """The suffix that names the format, in lower case."""
        path = self.path.with_suffix("") if self.path.suffix.lower() in (".gz", ".bz2", ".xz") else self.path
        return path.suffix.lower()

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.content is None else io.BytesIO(self.content)

    def path_or_buffer(self) -> Path | BinaryIO:
        """For libraries that are faster when they open the file themselves."""
        return self.path if self.content is None else self.open()

    def head(self, size: int = 4096) -> bytes:
        with self.open() as file:
            return file.read(size)

    def read(self) -> bytes:
        check_memory(4 * self.size)
        return self.path.read_bytes() if self.content is None else self.content


def open_source(path: Path) -> Source:
    """The bytes at `path`, or on standard input if it is `-`."""
    if str(path) == "-":
        source = Source(path, _drain(sys.stdin.buffer))
    elif path.is_file():
        source = Source(path)
    else:
        with path.open("rb") as pipe:
            source = Source(path, _drain(pipe))
    head = source.head()
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            with source.open() as file, damaged("compressed file", EOFError, zlib.error, lzma.LZMAError):
                source = Source(path, _drain(decompress(file), compressed=file))
    if source.size == 0:
        raise DataError("It is empty.")
    return source


@contextmanager
def damaged(kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file into a one-line `DataError`."""
    complaints: tuple[type[BaseException], ...] = (OSError, ValueError, *errors)
    try:
        yield
    except (DataError, MemoryError, PermissionError):
        raise
    except complaints as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise DataError(f"It is truncated, damaged or not a valid {kind} ({cause}).") from error


def _drain(stream: BinaryIO, compressed: BinaryIO | None = None) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        content.write(chunk)
        check_expansion(content.tell(), (compressed or content).tell())
    return content.getvalue()
