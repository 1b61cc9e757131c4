"""Where a model's files come from, and where its converted form is kept."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from twincore_encoders._errors import EncoderError
from twincore_encoders._recipe import OPTIONAL_FILES, RECIPE, REQUIRED_FILES

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The guard's name finder was fitted to this one.
GUARD_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
REVISIONS = {
    DEFAULT_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    GUARD_MODEL: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
}
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)


def converted(model: str) -> Path:
    """Return the folder that holds `model` ready to run, making it on first use."""
    cache = Path(os.environ.get("TWINCORE_MODELS") or user_cache_path("twincore") / "models")
    folder = Path(model).expanduser()
    name = _HUB_NAME.fullmatch(model)
    try:
        if model and model not in REVISIONS and folder.is_dir():
            source: Path | tuple[str, str] = folder
            label, identity = "local", _stamp(folder)
        elif name:
            revision = name[2] or REVISIONS.get(name[1], "main")
            source = (name[1], revision)
            label, identity = name[1].split("/")[1], f"{name[1]}@{revision}"
        else:
            raise EncoderError("A model is 'owner/name', 'owner/name@revision' or a folder.")
        target = cache / f"{label}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}-{RECIPE}"
        _build_once(target, f"{target}.lock", partial(_make, source))
    except OSError as error:
        raise EncoderError(
            f"Could not prepare the model in {cache}: {error.strerror}. "
            "Set TWINCORE_MODELS to a writable folder with 1 GB free."
        ) from error
    return target


def halves(folder: Path) -> list[Path]:
    return [folder / "lower.onnx", folder / "upper.onnx"]


def graphs(folder: Path) -> list[Path]:
    """The graphs to run in turn: one a layer, so that work can pause between them.

    They are cut from the two halves on first use. A folder that cannot be written runs its halves,
    which give the same numbers.
    """
    layers = folder / "layers"
    try:
        _build_once(layers, f"{folder}.lock", partial(_cut, halves(folder)))
    except OSError:
        return halves(folder)
    return sorted(layers.glob("*.onnx"))


def _cut(halves: list[Path], target: Path) -> None:
    from twincore_encoders._graph import split_layers

    for half in halves:
        for number, graph in split_layers(half.read_bytes()):
            (target / f"{number:03}.onnx").write_bytes(graph)


def _stamp(folder: Path) -> str:
    """Identify a local model without reading its weights, so that edits are noticed cheaply."""
    files = [folder / name for name in REQUIRED_FILES + OPTIONAL_FILES]
    stats = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.exists()]
    return f"{folder.resolve()}{stats}"


def _make(source: Path | tuple[str, str], target: Path) -> None:
    # Imported here because onnx and protobuf are needed once, and cost time and memory.
    from twincore_encoders._convert import convert

    convert(source if isinstance(source, Path) else _download(*source), target)


def _build_once(target: Path, lock: str, fill: Callable[[Path], None]) -> None:
    """Have one process fill a folder, which becomes a missing `target` whole or not at all."""
    if target.is_dir():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        if target.is_dir():
            return
        draft = Path(f"{target}.partial")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            fill(draft)
            for path in draft.iterdir():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _download(repository: str, revision: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, snapshot_download

    # The host program may have imported the client already, and the client reads its flag once.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    print(f"Fetching {repository}. This happens once.", file=sys.stderr)
    try:
        return Path(
            snapshot_download(
                repository, revision=revision, allow_patterns=[*REQUIRED_FILES, *OPTIONAL_FILES]
            )
        )
    except Exception as error:  # The client raises from several unrelated hierarchies.
        raise EncoderError(
            f"Could not download {repository} from huggingface.co ({type(error).__name__}). "
            "Check the name and the connection, or copy the models folder from another machine "
            "and point TWINCORE_MODELS at it."
        ) from error
