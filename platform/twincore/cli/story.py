"""The demo. Everyone in it is invented."""

import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

import twincore_audit
from twincore.cli import output
from twincore.cli.session import Session
from twincore.clock import Clock, system_clock
from twincore.interfaces.client.local import Local
from twincore.interfaces.client.twincore import Twincore
from twincore.interfaces.stopping import Stopping
from twincore.operations.audit.verify import verify
from twincore.operations.runtime import Runtime
from twincore.settings import Settings

_SAID = {
    "mia": [
        "I'm Mia Chen, I'm vegetarian, and my number is 415-555-0142.",
        "Send the invoice to mia.chen@example.com. My card is 4111 1111 1111 1111.",
        "I go rowing on Sunday mornings.",
    ],
    "wei": [
        "我叫王小明，手机号是13812345678，我对花生过敏。",
        "周五下午去苏州取修好的相机。",
    ],
}
_KNOWLEDGE = ["The canteen serves a vegetarian curry on Tuesdays.", "食堂的宫保鸡丁含有花生。"]
_ASKED = {"mia": "What vegetarian food can she get?", "wei": "他对什么过敏？食堂哪道菜不能吃？"}


@contextmanager
def temporary(clock: Clock = system_clock) -> Iterator[Runtime]:
    """A deployment that ignores the operator's settings and leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="twincore-demo-") as name:
        folder = Path(name).resolve()
        settings = Settings(folder / "data", folder / "keys" / "master.key")
        with Runtime(settings, clock=clock) as runtime:
            runtime.warm()
            yield runtime


def serve(session: Session, port: int) -> None:
    """Serve the console on an invented company's data, until SIGINT or SIGTERM."""
    from twincore.interfaces.console import sample
    from twincore.interfaces.web import server
    from twincore.interfaces.web.app import create_app

    stopping = Stopping()
    calendar = sample.Calendar()
    with server.listen("127.0.0.1", port) as listener, temporary(calendar) as runtime:
        with session.progress("Inventing six weeks of work") as advance:
            keys = sample.populate(runtime.service, calendar, advance)
        runtime.start_jobs()
        app, url = create_app(runtime.service), f"{server.url_of(listener)}/console"
        if session.json:
            output.json_line({"url": url, "keys": keys, "users": sample.STILL_STORED})
        else:
            output.say(f"The console is at {url}", "bold")
            output.say("Everyone in it is invented. Sign in with one of these keys:\n")
            for key in keys:
                output.say(f"  {key.key}  {key.name}, {', '.join(key.roles)}")
            output.say(f"\nUser ids to look up: {', '.join(sample.STILL_STORED)}")
            output.say("Ctrl-C stops the demo and removes its data.")
            _open_browser(url)
        stopping.on_stop = runtime.service.admission.stop
        server.run(app, listener, stopping)


def _open_browser(url: str) -> None:
    # With no screen, `webbrowser` would start a text browser over the keys.
    screen = sys.platform == "darwin" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    if screen and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def tell(session: Session) -> None:
    with temporary() as runtime:
        for number, (english, chinese, lines) in enumerate(_steps(runtime), 1):
            if session.json:
                output.json_line({"step": number, "title": english, "lines": lines})
            else:
                output.say(f"\n{number}. {english}\n   {chinese}", "bold")
                output.say("\n".join(f"   {line}" for line in lines))


def _steps(runtime: Runtime) -> Iterator[tuple[str, str, list[str]]]:
    memory, store = Twincore(Local(runtime)), runtime.service.store
    lines = []
    for user, texts in _SAID.items():
        for text in texts:
            lines += [f"{user}: {text}", f"  → {memory.remember(text, user_id=user).text}"]
    yield "The guard masks before anything is stored.", "先脱敏，再存储。", lines

    stored = [memory.remember(text) for text in _KNOWLEDGE]
    lines = [f"{one.core} core, by rule {one.rule}: {one.text}" for one in stored]
    yield (
        "The table sends shared knowledge to the other core.",
        "路由表把公共知识送往另一个内核。",
        lines,
    )

    lines = []
    for user, query in _ASKED.items():
        found = memory.recall(query, user_id=user, intent="answer", limit=2)
        lines += [f"{user}: {query}", *(f"  {hit.core:<6}  {hit.text}" for hit in found)]
    yield "An answer draws on both cores.", "回答时同时检索两个内核。", lines

    (hit,) = memory.recall("phone number", user_id="mia", limit=1, reveal=True, purpose="support")
    yield "Revealing needs a purpose, and is logged.", "还原须说明用途，并留下记录。", [hit.text]

    trail = memory.trail(user_id="mia").items
    lines = [f"#{e.index:<3}{e.log:<11}{e.action:<8}{e.rule}" for e in (*trail[:3], trail[-1])]
    lines.append(f"The ledger verifies: {verify(store).entries} entries.")
    yield "Every write leaves three entries.", "每次写入留下三条账本记录。", lines

    receipt = memory.erase("mia")
    twincore_audit.verify_receipt(receipt.model_dump(), [key for key, _ in store.verifier_keys])
    lines = [f"{part['count']:>3}  {part['store']}: {part['what']}" for part in receipt.removed]
    lines.append("The signed receipt verifies.")
    yield "Mia asks to be erased.", "Mia 要求删除她的数据。", lines

    left = {user: len(memory.recall(query, user_id=user)) for user, query in _ASKED.items()}
    checked = verify(store)
    lines = [f"Recall for {user}: {count} results." for user, count in left.items()]
    lines.append(
        f"The ledger verifies: {checked.entries} entries, {checked.destroyed} bodies destroyed."
    )
    yield "She is gone, and the ledger still verifies.", "她的数据已清除，账本依然可以验证。", lines
    if left["mia"]:
        raise typer.Exit(1)
