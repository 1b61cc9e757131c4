"""How often the answer to a question on a stored document reaches a small context.

    python benchmarks/documents.py DATA/documents [--every 1]

Each XQuAD article is stored whole, as `published`. A question counts if its answer is in the text
of `context(question, intent="answer", budget=600)`. Exits 1 if a figure misses its target.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import workload

from twincore import Twincore

BUDGET = 600
# By the documents' language, and then the questions'.
TARGETS = {"en": {"en": 97, "de": 87}, "zh": {"zh": 93}}


def answered(memory: Twincore, question: str, answer: str) -> tuple[bool, bool]:
    """Whether the answer is in the context, and in the passage of the first hit."""
    context = memory.context(question, user_id="reader", intent="answer", budget=BUDGET)
    (hit,) = memory.recall(question, intent="answer", limit=1)
    assert hit.passage and not context.degraded
    return answer in context.text, answer in hit.passage.text


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--every", type=int, default=1, help="ask only every nth question")
    options = parser.parse_args()

    def read(language: str) -> Any:
        return json.loads((options.data / f"xquad-{language}.json").read_bytes())

    table = workload.Table(
        "Documents", "Questions", "Asked", "In the first passage", "Answer in context", "Target"
    )
    for language, targets in TARGETS.items():
        stored = read(language)
        writes = [
            {"text": "\n\n".join([one["title"], *one["paragraphs"]]), "kind": "published"}
            for one in stored["documents"]
        ]
        with (
            tempfile.TemporaryDirectory() as folder,
            Twincore.open(workload.settings_in(Path(folder))) as memory,
        ):
            workload.store(memory, writes)
            for asked_in, target in targets.items():
                pairs = list(zip(read(asked_in)["questions"], stored["questions"], strict=True))
                results = [
                    answered(memory, asked["question"], labelled["answer"])
                    for asked, labelled in pairs[:: options.every]
                ]
                quoted, first = (
                    100 * sum(one) / len(results) for one in zip(*results, strict=True)
                )
                row = language, asked_in, len(results), f"{first:.1f}", f"{quoted:.1f}"
                table.row(*row, target, met=quoted >= target)
    table.finish()


if __name__ == "__main__":
    main()
