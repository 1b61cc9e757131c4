import runpy
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from support.deployment import refused

from twincore import Conflict, Twincore
from twincore.operations.context import tasks
from twincore.operations.memory import records
from twincore_routing import default_table

EXAMPLES = Path(__file__).parents[3] / "examples"
TABLE = default_table() + (EXAMPLES / "booking.yaml").read_text(encoding="utf-8")
REVEALED = {"reveal": True, "purpose": "test"}


@pytest.fixture(scope="module")
def hotel(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("workflows")) as site:
        site.activate(TABLE)
        yield site
        site.assert_sound()


class Task:
    """A confirmed booking, at version 1."""

    def __init__(self, memory, user, **more):
        self.memory, self.here = memory, {"user_id": user, "session_id": "s", **more}
        self.state = partial(memory.state, **self.here)
        booked = {"guest": "mia@example.com", "date": "3 May", "price": 1}
        self.first = self.set(booked, workflow="booking", to="confirmed")

    def set(self, variables=None, **options):
        return self.memory.set_state(variables or {}, **self.here | options)

    def context(self):
        return self.memory.context("What now?", budget=1000, **self.here).text


@pytest.fixture
def task(hotel, request):
    return Task(hotel.memory, request.node.name)


def test_the_example_changes_a_date_and_goes_back(hotel, capsys):
    runpy.run_path(str(EXAMPLES / "booking.py"))["main"](hotel.memory)
    booked, refusal, context, moved, before, back = capsys.readouterr().out.splitlines()
    first = "confirmed {'guest': '<PERSON_1>', 'date': '3 May', 'price': 90}"
    assert (booked, back) == (f"Booked: {first}", f"Back: {first} from version 1")
    assert "variable_frozen" in refusal and "10 May" in moved and before == "Before: 3 May at 90"
    assert "state changing. May move to: confirmed. May go back to: confirmed." in context
    assert "May set: date, price. Note: The old date holds" in context


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"to": "choosing"}, "transition_undeclared", "no move to choosing. Open: changing,"),
        ({"to": "confirmed"}, "transition_undeclared", "no move to confirmed"),
        ({"to": "zanzibar"}, "transition_undeclared", "an undeclared state"),
        ({"back_to": "choosing"}, "transition_undeclared", "no way back to choosing"),
        ({"back_to": "confirmed"}, "no_snapshot", "earlier"),
        ({"back_to": 7}, "no_snapshot", "earlier"),
        ({"variables": {"date": "zanzibar"}}, "variable_frozen", "`date` is frozen in state conf"),
        ({"variables": {"date": "4 May"}, "to": "changing"}, "variable_frozen", "`date`"),
        ({"variables": {"date": None}}, "variable_frozen", "`date`"),
        ({"variables": {"price": True}}, "variable_frozen", "`price`"),
        ({"variables": {"zanzibar": 1}}, "variable_undeclared", "guest, date, price"),
        ({"workflow": "zanzibar"}, "workflow_differs", "began under booking"),
        ({"workflow": "zanzibar", "task": "new"}, "workflow_undeclared", "declares: booking"),
        ({"to": "stayed", "task": "new"}, "no_workflow", "expired"),
        ({"to": "stayed", "if_version": 0}, "version_differs", "version 1"),
    ],
)
def test_a_refusal_names_its_cause_is_logged_and_changes_nothing(hotel, task, change, code, named):
    with refused(code) as caught:
        task.set(**change)
    assert named in str(caught.value) and "zanzibar" not in str(caught.value)
    assert list(task.state(limit=9)) == [task.first] and not task.state(task="new")
    assert hotel.actions(user_id=task.here["user_id"]).count("refuse") == 1


def test_what_was_read_may_be_sent_back(task):
    moved = task.set(task.first.variables, to="changing")
    assert (moved.previous, moved.moves, moved.writable) == (1, ["confirmed"], ["date", "price"])
    task.set(moved.variables | {"date": "4 May"})
    now = {"guest": "mia@example.com", "date": "4 May", "price": 1}
    assert task.state(**REVEALED)[0].variables == now


def test_going_back_restores_every_variable_and_keeps_the_way_there(hotel, task):
    task.set(to="changing")
    for day in range(4, 16):
        task.set({"date": f"{day} May", "price": None})
    hotel.clock.advance(hours=1)
    task.set(to="confirmed")
    task.set()
    with refused("transition_undeclared"):
        task.set(back_to=2)
    page = task.state(in_state="changing", limit=2)
    assert [one.variables["date"] for one in page] == ["15 May", "14 May"]
    assert task.state(in_state="changing", cursor=page.next)[0].variables["date"] == "13 May"
    hotel.run_jobs()

    back = task.set(back_to="confirmed")
    assert (back.version, back.restored_from, back.variables) == (17, 1, task.first.variables)
    chain = task.state(limit=100, **REVEALED)
    assert [one.previous for one in chain] == [*range(16, 0, -1), None]
    assert chain[0].variables["guest"] == "mia@example.com"
    (record,) = hotel.memory.export(task.here["user_id"])["records"]
    assert (record["workflow"], record["restored_from"]) == ("booking", 1)
    assert [one["state"] for one in record["earlier_versions"][:2]] == ["confirmed", "changing"]
    times = [
        datetime.fromisoformat(one["stored_at"]) for one in (*record["earlier_versions"], record)
    ]
    assert times == sorted(times) and times[14] - times[13] >= timedelta(hours=1)


def test_going_back_shows_a_snapshot_to_no_new_reader(hotel):
    here = {"user_id": "readers", "session_id": "s"}
    desk, other = hotel.agent("desk"), hotel.agent()
    desk.set_state({"rate": "staff"}, readers=["desk"], **here)
    desk.set_state({"rate": None}, readers=[], **here)
    with refused("no_snapshot"):
        other.set_state({}, back_to=1, **here)
    with refused("readers_differ"):
        desk.set_state({}, back_to=1, **here)
    assert desk.set_state({}, back_to=1, readers=["desk"], **here).variables == {"rate": "staff"}


def test_tasks_share_nothing_and_none_is_inherited(task):
    task.set({"date": "9 June"}, task="main-2", workflow="booking")
    assert list(task.state()) == [task.first] and "June" not in task.context()
    assert task.state(task="main-2")[0].variables == {"date": "9 June"}
    task.set({"date": "any"}, task="free")
    with refused("workflow_differs"):
        task.set(task="free", workflow="booking")
    task.memory.remember("About the date in May", **task.here | {"session_id": "later"})
    assert task.set(session_id="later", task="free", inherit=True).inherited_from
    assert task.set(session_id="later", inherit=True).variables == {}


def test_a_task_is_found_and_resumed_from_a_later_conversation(hotel, task):
    memory, me = task.memory, {"user_id": task.here["user_id"]}
    task.set(task="done", workflow="booking", to="cancelled")
    task.set({"page": 2}, task="free", session_id="t", idle_seconds=30 * 86400)
    hotel.agent("desk").set_state(task="staff", workflow="booking", readers=["desk"], **task.here)
    agent = hotel.agent()
    hotel.clock.advance(days=6)

    context = agent.context("Any news?", budget=1000, session_id="later", **me)
    assert context.text.endswith('State\n[s1] other task main: "booking is in state confirmed"')
    assert "other task main" not in task.memory.context("?", budget=999, **task.here).text
    first = agent.tasks(limit=2, **me)
    found = [*first, *agent.tasks(cursor=first.next, **me)]
    assert [(t.session_id, t.task) for t in found] == [("t", "free"), ("s", "done"), ("s", "main")]
    assert [t.task for t in agent.tasks(session_id="t", **me)] == ["free"]
    booking = memory.tasks(workflow="booking", **me, **REVEALED)[-1]
    assert (booking.variables["guest"], booking.idle_seconds) == ("mia@example.com", 7 * 86400)
    agent.set_state(to="changing", session_id=booking.session_id, task=booking.task, **me)

    # Only the task that was used has had its time renewed.
    hotel.clock.advance(days=2)
    assert [t.task for t in memory.tasks(**me)] == ["free", "main"]
    hotel.request("restriction", me["user_id"])
    assert not agent.tasks(**me) and not agent.tasks(user_id="nobody")


def test_a_list_of_tasks_reaches_past_those_that_it_leaves_out(task, monkeypatch):
    monkeypatch.setattr(tasks, "_AT_ONCE", 2)
    for n in range(3):
        task.set(task=f"free-{n}")
    assert [one.id for one in task.memory.tasks(workflow="booking", **task.here)] == [task.first.id]


def test_of_rival_moves_over_http_one_wins(hotel):
    with hotel.serving() as url, Twincore.connect(url, hotel.key("agent")) as memory:
        task = Task(memory, "rivals")

        def move(to):
            try:
                return task.set(to=to).state
            except Conflict as refusal:
                assert refusal.code == "transition_undeclared"

        with ThreadPoolExecutor(6) as pool:
            (won,) = filter(None, pool.map(move, ["stayed", "cancelled", "changing"] * 2))
        assert [one.state for one in task.state(limit=9)] == [won, "confirmed"]
        with refused("invalid"):
            task.set(to="stayed", back_to=1)


def test_the_table_in_force_governs_a_running_task(hotel, task, monkeypatch):
    store, tables = records.store, [TABLE.replace("stayed, cancelled]", "stayed]")]

    def after_an_activation(*arguments):
        while tables:
            hotel.activate(tables.pop())
        return store(*arguments)

    # The move is taken away between its check and its commit.
    monkeypatch.setattr(records, "store", after_an_activation)
    with refused("transition_undeclared"):
        task.set(to="cancelled")
    assert task.state()[0].moves == ["changing", "stayed"]

    hotel.activate(TABLE.replace("confirmed", "booked"))
    with refused("workflow_changed"):
        task.set({"date": "4 May"})
    assert (task.state()[0].state, task.state()[0].moves) == ("confirmed", [])
    assert "no longer declared" in task.context()
    hotel.activate(TABLE)
    assert task.set(to="cancelled").version == 2
