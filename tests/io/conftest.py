import pytest

import covary as cv


@pytest.fixture
def read_text(tmp_path):
    """Read a table from the text or bytes given."""

    def read(content, name="table.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cv.read(tmp_path / name, **options)

    return read
