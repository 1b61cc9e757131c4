"""Where a model's files come from, and where its converted form is kept."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from twincore_encoders._errors import EncoderError

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
# Raise this whenever a change to the conversion changes a vector: it is in the fingerprint.
RECIPE = 1

REQUIRED_FILES = ("config.json", "tokenizer.json", "model.safetensors")
OPTIONAL_FILES = ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)


def converted(model: str) -> Path:
    """Return the folder that holds `model` ready to run, making it on first use."""
    cache = Path(os.environ.get("TWINCORE_MODELS") or user_cache_path("twincore") / "models")
    folder = Path(model).expanduser()
    name = _HUB_NAME.fullmatch(model)
    try:
        if model and model != DEFAULT_MODEL and folder.is_dir():
            source: Path | tuple[str, str] = folder
            label, identity = "local", _stamp(folder)
        elif name:
            revision = name[2] or (_DEFAULT_REVISION if name[1] == DEFAULT_MODEL else "main")
            source = (name[1], revision)
            label, identity = name[1].split("/")[1], f"{name[1]}@{revision}"
        else:
            raise EncoderError("A model is 'owner/name', 'owner/name@revision' or a folder.")
        target = cache / f"{label}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}-{RECIPE}"
        if not target.is_dir():
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{target}.lock"):
                if not target.is_dir():
                    _make(source, target)
    except OSError as error:
        raise EncoderError(
            f"Could not prepare the model in {cache}: {error.strerror}. "
            "Set TWINCORE_MODELS to a writable folder with 1 GB free."
        ) from error
    return target


def graphs(folder: Path) -> list[Path]:
    """The graphs to run in turn: one a layer, so that work can pause between them.

    They are cut from the two halves on first use. A folder that cannot be written runs its halves,
    which give the same numbers.
    """
    halves, layers = [folder / "lower.onnx", folder / "upper.onnx"], folder / "layers"
    try:
        if not layers.is_dir():
            with FileLock(f"{folder}.lock"):
                if not layers.is_dir():
                    _cut(halves, layers)
    except OSError:
        return halves
    return sorted(layers.glob("*.onnx"))


def _cut(halves: list[Path], target: Path) -> None:
    from twincore_encoders._graph import split_layers

    with _building(target) as partial:
        for half in halves:
            for number, graph in split_layers(half.read_bytes()):
                (partial / f"{number:03}.onnx").write_bytes(graph)


def _stamp(folder: Path) -> str:
    """Identify a local model without reading its weights, so that edits are noticed cheaply."""
    files = [folder / name for name in REQUIRED_FILES + OPTIONAL_FILES]
    stats = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.exists()]
    return f"{folder.resolve()}{stats}"


def _make(source: Path | tuple[str, str], target: Path) -> None:
    # Imported here because onnx and protobuf are needed once, and cost time and memory.
    from twincore_encoders._convert import convert

    with _building(target) as partial:
        convert(source if isinstance(source, Path) else _download(*source), partial)


@contextmanager
def _building(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` whole or not at all."""
    partial = Path(f"{target}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        yield partial
        for path in partial.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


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
