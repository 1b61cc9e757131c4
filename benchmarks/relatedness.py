"""What `context` leaves out as unrelated, and what it loses by that.

    python benchmarks/relatedness.py DATA/recall [--only 'zh-*'] [--embedder MODEL]

Kept: of the answers that recall has in its first eight, the share that a context recalls too.
Empty: of the queries that have nothing to do with a user, the share that get no recalled memory.
The everyday set and the unrelated queries were written and labelled by a model.
"""

import os
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import workload
from workload import History

from twincore import Twincore

RECALLED = 8
# A memory, and a query for which an agent should have it. Few share a word.
EVERYDAY = (
    ("I row on the river every Sunday morning", "what sport do I do?"),
    ("I'm allergic to peanuts", "suggest a snack for the flight"),
    ("My dog is a beagle called Biscuit", "do I have any pets?"),
    ("I work night shifts at the hospital", "when is a good time to schedule a call?"),
    ("We're vegetarian at home", "what should I cook tonight?"),
    ("I drive a 2018 Honda Civic", "which tyres fit my car?"),
    ("My daughter starts school in September", "how old are my kids?"),
    ("I prefer window seats", "book me a flight to Oslo"),
    ("The boiler was serviced in March", "the heating is broken, is it under warranty?"),
    ("I play the cello in a quartet", "any gift ideas for my hobby?"),
    ("My rent is due on the first", "help me plan this month's budget"),
    ("I have a bad knee from skiing", "make me a workout plan"),
    ("pls send stuff to the office, not home", "where should the replacement go?"),
    ("I use Arch with zsh and neovim", "how do I install ripgrep?"),
    ("order 8841 arrived with a cracked screen", "what was wrong with my delivery?"),
    ("I'm learning Portuguese", "recommend a podcast for language practice"),
    ("I can't stand horror films", "pick a movie for us"),
    ("I take metformin twice a day", "which medication am I on?"),
    ("我不吃香菜", "帮我点一份外卖"),
    ("我每周三晚上去游泳", "我平时做什么运动？"),
    ("我家猫叫团子", "do I have a cat?"),
    ("下个月要去成都出差", "我最近有什么行程？"),
    ("Ich habe Angst vorm Fliegen", "wie komme ich am besten nach Rom?"),
    ("Mi hermana vive en Sevilla", "¿dónde está mi familia?"),
)
UNRELATED = (
    *("what is the capital of Peru?", "what is 17 times 23?", "who wrote Moby Dick?"),
    *("explain how a transistor works", "when did the Roman empire fall?", "define entropy"),
    *("how far away is the moon?", "write a regex for hex colours", "why is the sky blue?"),
    *("what is the boiling point of ethanol?", "how do volcanoes form?", "what is a prime number?"),
    *("who is the president of Chile?", "convert 5 miles to km", "how do tariffs work?"),
    *("秘鲁的首都是哪里？", "光速是多少？", "解释一下量子纠缠", "秦始皇是哪一年统一六国的？"),
    "Wie hoch ist der Kilimandscharo?",
)


def everyday(size: int) -> list[History]:
    """Users who have `size` of the everyday memories each."""
    made = []
    for start in range(0, len(EVERYDAY), size):
        pairs = list(enumerate(EVERYDAY[start : start + size]))
        said = {"speaker": None, "time": "2025-01-06T10:00:00Z"}
        turns = [{"id": n, "session": n, "text": text, **said} for n, (text, _) in pairs]
        questions = [{"question": query, "evidence": [n]} for n, (_, query) in pairs]
        made.append(History(f"everyday, {size} a user-{start}", turns, questions))
    return made


def recalled(memory: Twincore, query: str, user: str) -> set[str]:
    made = memory.context(query, user_id=user, budget=100_000)
    return {id for one in made.citations if one.kind == "message" for id in one.ids}


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the files' names")
    parser.add_argument("--embedder", help="a model other than the default")
    options = parser.parse_args()
    kept, empty = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        data = workload.settings_in(Path(folder))
        os.environ.update({"TWINCORE_EMBEDDER": options.embedder} if options.embedder else {})
        with Twincore.open(data) as memory:
            public = workload.histories(options.data, options.only)
            for history in (*everyday(3), *everyday(len(EVERYDAY)), *public):
                user, name = history.name, history.name.rstrip("0123456789").rstrip("-")
                ids = workload.store(memory, history.writes(user))
                id_of = {turn["id"]: id for id, turn in zip(ids, history.turns, strict=True)}
                for question in history.questions:
                    query, answers = question["question"], {id_of[n] for n in question["evidence"]}
                    hits = memory.recall(query, user_id=user, limit=RECALLED)
                    shown = recalled(memory, query, user)
                    kept[name] += [hit.id in shown for hit in hits if hit.id in answers]
                empty[name] += [not recalled(memory, query, user) for query in UNRELATED]

    table = workload.Table("Set", "Answers", "Kept", "Unrelated queries", "Empty")
    for name in kept:
        shares = (f"{100 * np.mean(one[name]):.1f}" for one in (kept, empty))
        table.row(name, len(kept[name]), next(shares), len(empty[name]), next(shares))
    table.finish()


if __name__ == "__main__":
    main()
