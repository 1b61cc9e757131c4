"""Decode every file under a core's directory, to see what a thief could still read there.

Nothing here asks an engine, which would leave out deleted data. Every file is searched as it is,
and Parquet and Arrow files are decoded too, since compression hides their contents from a search.
"""

import os
from pathlib import Path

import numpy as np

_HALF_FILES = "vector_storage-dense/vectors/chunk_*.mmap"


def files_with_vector(root, vector):
    """The files holding `vector` (as rotated), in single or half precision."""
    return _files_with(root, forms_of(vector))


def forms_of(vector):
    single = np.asarray(vector, "<f4")
    return [single.tobytes(), single.astype("<f2").tobytes()]


def all_contents(root):
    """What every file holds, read once for many searches."""
    return [part for path in Path(root).rglob("*") if path.is_file() for part in _contents(path)]


def files_with_text(root, text):
    """The files holding `text`, such as a scope or memory id."""
    return _files_with(root, [text.encode()])


def stored_vectors(root, dimension):
    """Every vector in the files, live or deleted, as a set of tuples.

    Without a scope's secret, its vectors are the difference of this set around its writes.
    """
    rows = []
    for path in Path(root).rglob(_HALF_FILES):
        with path.open("rb") as file:
            for start, data in extents(file):
                head = bytes(start % (2 * dimension))
                whole = head + data + bytes(-(len(head) + len(data)) % (2 * dimension))
                rows += list(np.frombuffer(whole, "<f2").reshape(-1, dimension))
    for path in Path(root).rglob("*"):
        for table in _tables(path):
            if "dense" in table.column_names:
                rows += table["dense"].to_pylist()
    return {tuple(np.asarray(row, "f4").tolist()) for row in rows if np.any(row)}


def _files_with(root, needles):
    return [
        path
        for path in sorted(Path(root).rglob("*"))
        if path.is_file() and any(n in content for content in _contents(path) for n in needles)
    ]


def _contents(path):
    try:
        with path.open("rb") as file:
            yield from (data for _, data in extents(file))
        for table in _tables(path):
            for column in table.columns:
                for chunk in column.chunks:
                    yield from (buffer.to_pybytes() for buffer in chunk.buffers() if buffer)
    except FileNotFoundError:  # Milvus merges segments in the background
        return


def extents(file):
    """The written parts of a file: Qdrant's are 32 MB each, and nearly all hole."""
    descriptor, end = file.fileno(), 0
    while True:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
        except OSError:
            return
        end = os.lseek(descriptor, start, os.SEEK_HOLE)
        yield start, os.pread(descriptor, end - start, start)


def _tables(path):
    if path.suffix not in (".parquet", ".arrow"):
        return
    import pyarrow
    import pyarrow.parquet

    try:
        if path.suffix == ".parquet":
            yield pyarrow.parquet.read_table(path)
        else:
            for batch in pyarrow.ipc.open_stream(path.read_bytes()):
                yield pyarrow.Table.from_batches([batch])
    except (pyarrow.ArrowInvalid, OSError):  # cut short; its raw bytes are still searched
        return
