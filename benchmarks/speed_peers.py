"""mem0 and stock Presidio, set up for benchmarks/speed.py."""

import os
import sys
from pathlib import Path
from typing import Any

import twincore_encoders

SPACY_MODELS = ("en_core_web_sm", "en_core_web_lg")


def require_models() -> None:
    """Without its spaCy model mem0 carries on with less work, which would be no fair race."""
    import spacy

    if missing := [name for name in SPACY_MODELS if not spacy.util.is_package(name)]:
        sys.exit(f"spaCy's {' and '.join(missing)} must be installed: see docs/benchmarks.md.")


class SameEmbedder:
    """Twincore's encoder, down to the 8-bit graph and its one thread, behind mem0's interface."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self._encoder = twincore_encoders.load(twincore_encoders.GUARD_MODEL)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self.embed_batch([text])[0]

    def embed_batch(self, texts: list[str], memory_action: str | None = None) -> list[list[float]]:
        return self._encoder.embed(texts).tolist()


class Mem0:
    def __init__(self, folder: Path) -> None:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
        from fastembed import SparseTextEmbedding
        from mem0 import Memory
        from mem0.utils.factory import EmbedderFactory
        from spacy.lang.en import STOP_WORDS

        EmbedderFactory.provider_to_class["huggingface"] = f"{__name__}.SameEmbedder"
        store = {
            "path": str(folder / "qdrant"),
            "on_disk": True,
            "embedding_model_dims": twincore_encoders.load(twincore_encoders.GUARD_MODEL).dimension,
        }
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "huggingface"},
                "vector_store": {"provider": "qdrant", "config": store},
                # mem0 wants an LLM client. With infer=False it is never called.
                "llm": {"provider": "openai", "config": {"api_key": "unused"}},
                "history_db_path": str(folder / "history.db"),
            }
        )
        # This is mem0's own keyword encoder. All that it would download is a list of stop words.
        self._memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", str(folder), specific_model_path=str(folder), stopwords=STOP_WORDS
        )

    def add(self, write: dict[str, Any]) -> None:
        message = {"role": "user", "name": write["speaker"], "content": write["text"]}
        if not self._memory.add([message], user_id=write["user_id"], infer=False)["results"]:
            sys.exit("mem0 stored nothing.")

    def search(self, query: str, user: str) -> None:
        if not self._memory.search(query, filters={"user_id": user}, top_k=10)["results"]:
            sys.exit("mem0 found nothing.")

    def require_keywords(self, text: str, user: str) -> None:
        """mem0 hides a failure of its keyword search."""
        if not self._memory.vector_store.keyword_search(text, filters={"user_id": user}):
            sys.exit("mem0's keyword search is off.")

    def close(self) -> None:
        self._memory.vector_store.client.close()


class Presidio:
    def __init__(self) -> None:
        import tldextract
        from presidio_analyzer import AnalyzerEngine

        # Its e-mail check would fetch a list from the network; the bundled copy will do.
        tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
        self._engine = AnalyzerEngine()

    def analyze(self, text: str) -> None:
        self._engine.analyze(text, language="en")
