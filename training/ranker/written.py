"""Read the model-written histories in `written/` into the shape of the recall sets.

    = 2025-02-03T19:10               starts a session
    user [flat]: We got the keys.    is a turn, which has a label if it is evidence
    ? How big is the flat? > flat    is a question, and the labels of its evidence

In a turn, a backslash and an n stand for a line break.
"""

import re
from datetime import datetime, timedelta
from pathlib import Path

FOLDER = Path(__file__).with_name("written")
_TURN = re.compile(r"(\w+)(?: \[(\w+)\])?: (.+)")


def parse(text: str) -> dict:
    turns, questions = [], []
    for number, line in enumerate(text.splitlines()):
        if line.startswith("= "):
            session, time = number, datetime.fromisoformat(line[2:])
        elif line.startswith("? "):
            question, labels = line[2:].split(" > ")
            if unknown := set(labels.split()) - {turn["id"] for turn in turns}:
                raise ValueError(f"no turn has the labels {unknown}")
            questions.append({"question": question, "category": 0, "evidence": labels.split()})
        else:
            speaker, label, said = _TURN.fullmatch(line).groups()
            time += timedelta(minutes=1)
            turn = {"id": label or str(number), "session": session, "time": time.isoformat()}
            turns.append({**turn, "speaker": speaker, "text": said.replace("\\n", "\n")})
    return {"turns": turns, "questions": questions}
