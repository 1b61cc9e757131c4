import pytest

from twincore.interfaces.importing.files import ImportProblem, read_rows


@pytest.fixture
def saved(tmp_path):
    def save(content, name="rows.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    """The fields of every row of a file with this content."""
    return lambda content, name="rows.csv", **flags: [
        row.fields for row in read_rows(saved(content, name), **flags)
    ]


@pytest.fixture
def refusal(read):
    """The message with which such a file is refused."""

    def refuse(*args, **flags):
        with pytest.raises(ImportProblem) as raised:
            read(*args, **flags)
        return str(raised.value)

    return refuse
