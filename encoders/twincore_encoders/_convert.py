"""Turn a downloaded model into the files that `Encoder` runs."""

import base64
import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches numpy bfloat16, in which some weights are published
import numpy as np
from safetensors import SafetensorError, safe_open

from twincore_encoders._errors import EncoderError
from twincore_encoders._graph import Shape, build_layers
from twincore_encoders._recipe import OPTIONAL_FILES, RECIPE, REQUIRED_FILES

_WORDS = "embeddings.word_embeddings.weight"
_POSITIONS = "embeddings.position_embeddings.weight"
_PREFIXES = {"bert": "bert.", "xlm-roberta": "roberta."}


def convert(source: Path, target: Path) -> None:
    """Write the tokenizer, the word table, the two halves of the graph and a manifest."""
    for name in REQUIRED_FILES:
        if not (source / name).is_file():
            raise EncoderError(f"Unsupported model: it has no {name}.")
    try:
        _convert(source, target)
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise EncoderError(f"Unsupported or damaged model: {error!r}.") from error


def _convert(source: Path, target: Path) -> None:
    config = _read(source / "config.json")
    family = config.get("model_type")
    absolute = config.get("position_embedding_type") in (None, "absolute")
    if family not in _PREFIXES or config.get("hidden_act") != "gelu" or not absolute:
        raise EncoderError(
            "Unsupported model: only BERT and XLM-RoBERTa encoders with GELU can be converted."
        )
    # XLM-RoBERTa numbers its positions from just after the padding mark's id.
    unused = config["pad_token_id"] + 1 if family == "xlm-roberta" else 0
    pooling = _pooling(source)
    shape = Shape(config["hidden_size"], config["num_attention_heads"], config["layer_norm_eps"])
    depth = config["num_hidden_layers"]
    with safe_open(source / "model.safetensors", "np") as tensors:
        prefix = "" if _WORDS in set(tensors.keys()) else _PREFIXES[family]

        def weight(name: str) -> Any:
            values = tensors.get_tensor(prefix + name).astype(np.float32)
            return values[unused:] if name == _POSITIONS else values

        _write_words(tensors.get_slice(prefix + _WORDS), target)
        halves = {"lower": range(depth // 2), "upper": range(depth // 2, depth)}
        for name, layers in halves.items():
            (target / f"{name}.onnx").write_bytes(build_layers(weight, shape, layers))

    positions = config["max_position_embeddings"] - unused
    trained = _read(source / "sentence_bert_config.json").get("max_seq_length") or positions
    manifest = {
        "fingerprint": _fingerprint(source),
        "dimension": shape.width,
        "max_tokens": min(trained, positions),
        "pooling": pooling,
        **_write_tokenizer(source / "tokenizer.json", target),
    }
    (target / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _pooling(source: Path) -> str:
    steps = {module["type"].rsplit(".")[-1] for module in _read(source / "modules.json")}
    settings = _read(source / "1_Pooling/config.json")
    modes = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    if steps <= {"Transformer", "Pooling", "Normalize"}:
        if modes in ([], ["pooling_mode_mean_tokens"]):
            return "mean"
        if modes == ["pooling_mode_cls_token"]:
            return "first"
    raise EncoderError("Unsupported model: only plain mean or CLS pooling can be converted.")


def _fingerprint(source: Path) -> str:
    digest = hashlib.sha256(f"recipe {RECIPE}".encode())
    for name in REQUIRED_FILES + OPTIONAL_FILES:
        if (source / name).is_file():
            with (source / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def _write_words(table: Any, target: Path) -> None:
    """The word table is most of the model: one byte a value, in a file that can be mapped."""
    count, width = table.get_shape()
    words = np.empty((count, width), np.int8)
    scales = np.empty((count, 1), np.float32)
    for start in range(0, count, 8192):
        block = slice(start, min(start + 8192, count))
        rows = table[block].astype(np.float32)
        scales[block] = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / 127
        words[block] = np.rint(rows / scales[block])
    np.save(target / "words.npy", words)
    np.save(target / "scales.npy", scales)


def _write_tokenizer(path: Path, target: Path) -> dict[str, int]:
    spec = _read(path)
    frame = spec["post_processor"]
    if frame["type"] == "TemplateProcessing":
        marks = (frame["single"][at]["SpecialToken"]["id"] for at in (0, -1))
        first, last = (frame["special_tokens"][mark]["ids"][0] for mark in marks)
    else:
        first, last = frame["cls"][1], frame["sep"][1]
    if spec["model"].get("type") == "Unigram" and (charsmap := _charsmap(spec["normalizer"])):
        (target / "pieces.model").write_bytes(_sentencepiece_model(spec, charsmap))
    else:
        shutil.copyfile(path, target / "tokenizer.json")
    return {"first_id": first, "last_id": last}


def _charsmap(normalizer: Any) -> str | None:
    """SentencePiece's own table, if the normalizer does nothing that SentencePiece does not."""
    first, *rest = normalizer.get("normalizers") or [normalizer]
    squeezes_spaces = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
    return first.get("precompiled_charsmap") if rest in ([], [squeezes_spaces]) else None


def _sentencepiece_model(spec: Any, charsmap: str) -> bytes:
    """SentencePiece holds a large vocabulary in a fraction of the memory of `tokenizers`."""
    from sentencepiece import sentencepiece_model_pb2

    schema: Any = sentencepiece_model_pb2
    model = schema.ModelProto()
    kinds = schema.ModelProto.SentencePiece
    special = {token["id"]: kinds.CONTROL for token in spec["added_tokens"]}
    special[spec["model"]["unk_id"]] = kinds.UNKNOWN
    for index, (piece, score) in enumerate(spec["model"]["vocab"]):
        model.pieces.add(piece=piece, score=score, type=special.get(index, kinds.NORMAL))
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(charsmap)
    return bytes(model.SerializeToString())
