"""Six weeks in the life of an invented travel company, for `twincore demo --serve`."""

import random
from contextlib import suppress
from datetime import datetime, timedelta

from twincore.clock import system_clock
from twincore.engine.indexer import Progress
from twincore.engine.service import Service
from twincore.errors import Forbidden
from twincore.operations import dispatch, keys
from twincore.schemas import routes
from twincore.schemas.admin import Key
from twincore.schemas.routes import Asked, Given, Route

DAYS = 42
USERS = {
    "mia": (
        "I'm Mia Chen, I'm vegetarian, and my number is 415-555-0142.",
        "I live in Shanghai.",
        "Send the invoice to mia.chen@example.com. My card is 4111 1111 1111 1111.",
        "I prefer an aisle seat, and I like rowing.",
        "My colleague Daniel Okafor is joining the June trip. Call him on 415-555-0177.",
        "I moved to Beijing.",
    ),
    "wei": (
        "我叫王小明，手机号是13812345678，我对花生过敏。",
        "我住在杭州。",
        "周五下午去苏州取修好的相机。",
        "发票请发到 xiaoming@example.com。",
        "紧急联系人是李秀英，电话13912345678。",
    ),
    "omar": (
        "This is Omar Haddad. Refund it to GB82 WEST 1234 5698 7654 32, please.",
        "I work at a bakery, so I can only travel on Mondays.",
        "My password is tulip-Harbour-42, can you log in for me?",
        "Text me on 415-555-0119 when the gate changes.",
    ),
    "lena": (
        "I'm Lena Fischer, born on 4 March 1988.",
        "Post the tickets to 221 Linden Street, Springfield.",
        "Write to lena.fischer@example.org from now on.",
    ),
    "noah": ("Noah Bennett here. Cancel my newsletter: noah@example.net.",),
}
_ERASED = "noah"
STILL_STORED = [user for user in USERS if user != _ERASED]
_KNOWLEDGE = (
    "Vegetarian meals must be ordered a day before the flight.",
    "退票须在起飞前两小时办理。",
    "A refund reaches the card within five working days.",
)
_ASKED = ("What meal should we order?", "Where do we send the invoice?", "有什么出行偏好？")
_PEOPLE = {"Priya Nair": "officer", "Tom Becker": "reviewer", "Lin Yue": "reviewer"}
_AGENTS = {"booking-agent": "booking", "support-agent": "support", "offers-agent": "marketing"}
_HEALTH = """\
  - id: health-write
    description: What touches on health rests on consent, and is kept briefly.
    when: {operation: write, user: true, category: health}
    core: user
    retention_days: 60
    legal_basis: consent

  - id: user-write
"""


class Calendar:
    """A clock that starts in the past and catches up."""

    def __init__(self) -> None:
        self.behind = timedelta(days=DAYS + 1)

    def __call__(self) -> datetime:
        return system_clock() - self.behind

    def uptime(self) -> float:
        return system_clock.uptime() - self.behind.total_seconds()


class _Company:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.keys: dict[str, Key] = {}
        self.chance = random.Random(8)
        self.known: list[str] = []
        turns = range(max(map(len, USERS.values())))
        self.unsaid = [(u, said[n]) for n in turns for u, said in USERS.items() if n < len(said)]

    def hire(self, name: str, *roles: str, reveal: bool = False) -> None:
        new = {"name": name, "roles": roles, "reveal": reveal}
        self.keys[name] = dispatch.call(self.service, self.service.operator(), routes.NEW_KEY, new)

    def do(self, name: str, route: Route[Asked, Given], /, **fields: object) -> Given:
        caller = keys.authenticate(self.service, self.keys[name].key or "")
        return dispatch.call(self.service, caller, route, fields)

    def open(self) -> None:
        for name, role in _PEOPLE.items():
            self.hire(name, role, reveal=role == "officer")
        for name in _AGENTS:
            self.hire(name, "agent", reveal=name == "support-agent")
        self.hire("handbook-sync", "curator")
        for text in _KNOWLEDGE:
            self.do("handbook-sync", routes.WRITE, text=text)
        change = self.propose("  - id: user-write\n", _HEALTH, "Health details need consent.")
        self.do("Lin Yue", routes.APPROVE, id=change, comment="As agreed with the legal team.")
        self.do("Lin Yue", routes.ACTIVATE, id=change)

    def propose(self, old: str, new: str, reason: str) -> str:
        table = self.do("Tom Becker", routes.RULES).table.replace(old, new)
        return self.do("Tom Becker", routes.PROPOSE, table=table, reason=reason).id

    def work(self, days_ago: int) -> None:
        if self.unsaid and days_ago % 2 == 0:
            user, text = self.unsaid.pop(0)
            self.do("booking-agent", routes.WRITE, user_id=user, text=text, purpose="booking")
            self.known.append(user)
        for _ in range(self.chance.randint(1, 2 if self.service.clock().weekday() > 4 else 6)):
            agent, purpose = self.chance.choice(list(_AGENTS.items()))
            about = self.chance.choice(self.known) if self.chance.random() < 0.8 else None
            asked = {"query": self.chance.choice(_ASKED), "user_id": about, "purpose": purpose}
            reveal = bool(about) and agent == "support-agent" and self.chance.random() < 0.3
            intent = "answer" if self.chance.random() < 0.3 else None
            self.do(agent, routes.RECALL, **asked, intent=intent, reveal=reveal)

    def close(self) -> None:
        def ask(type: str, user: str, days_ago: int, **terms: object) -> None:
            terms["received_at"] = self.service.clock() - timedelta(days=days_ago)
            self.do("Priya Nair", routes.NEW_REQUEST, type=type, user_id=user, **terms)

        ask("withdrawal", "mia", 2, purpose="marketing")
        ask("erasure", _ERASED, 6)
        ask("access", "wei", 26, defer=True)
        ask("erasure", "lena", 9, defer=True)
        self.do("Priya Nair", routes.HOLD, user_id="omar", reason="A refund is in dispute.")
        ask("erasure", "omar", 14)
        self.propose(
            "retention_days: 90", "retention_days: 180", "Many customers book only twice a year."
        )
        for _ in range(int(self.service.settings.strikes_per_minute)):
            with suppress(Forbidden):
                self.do("offers-agent", routes.LIST, user_id="wei", purpose="offers", reveal=True)
        for user, text in self.unsaid:
            self.do("booking-agent", routes.WRITE, user_id=user, text=text, purpose="booking")


def populate(service: Service, calendar: Calendar, progress: Progress) -> list[Key]:
    """Live through the weeks on a service that runs on `calendar`. Returns the people's keys."""
    company = _Company(service)
    last = company.unsaid.pop()
    company.open()
    for days_ago in range(DAYS, 0, -1):
        calendar.behind = timedelta(days=days_ago, minutes=company.chance.randint(0, 240))
        company.work(days_ago)
        progress(DAYS - days_ago + 1, DAYS)
    calendar.behind = timedelta()
    company.unsaid.append(last)
    company.close()
    return [company.keys[name] for name in _PEOPLE]
