"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path beside `path`, which replaces it if the block succeeds and is removed if not.

    The temporary name ends like the target's, for writers that choose a format by suffix.
    """
    target = Path(path).expanduser()
    if target.exists() and not target.is_file() and not target.is_dir():
        # A pipe or a device such as /dev/stdout must be written to, not replaced.
        yield target
        return
    ending = target.name[-40:]
    target = target.resolve()  # so that a symbolic link keeps pointing at the new contents
    temporary = target.with_name(f".{secrets.token_hex(6)}.{ending}")
    try:
        temporary.touch(exist_ok=False)
        if target.is_file():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())  # a full disk or quota may show only now
        temporary.replace(target)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        temporary.unlink(missing_ok=True)
