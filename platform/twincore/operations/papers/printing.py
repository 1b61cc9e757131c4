"""Filling a paper's template. Each text stands there in both languages: `t(english, chinese)`."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache

import jinja2
from markupsafe import Markup

from twincore.engine.service import Service
from twincore.operations.papers import controller
from twincore.schemas.papers import Language, Paper
from twincore.schemas.terms import TERMS


@cache
def _templates(language: Language) -> jinja2.Environment:
    side = int(language == "zh")

    def say(*texts: str, **values: object) -> Markup:
        # The texts are the template's own, and `format` escapes the values.
        return Markup(texts[side]).format(**values)

    def count(number: int, one: str, many: str, chinese: str) -> str:
        return f"{number:,} {(one if number == 1 else many, chinese)[side]}"

    def day(time: datetime | str) -> str:
        at = (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(UTC)
        return f"{at.year}年{at.month}月{at.day}日" if side else f"{at.day} {at:%B %Y}"

    def listed(values: Iterable[object]) -> str:
        return ("、" if side else ", ").join(map(str, values))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(t=say, count=count, lang=("en", "zh-Hans")[side])
    environment.filters.update(
        day=day,
        listed=listed,
        term=lambda code, kind: TERMS[kind][code][side] if code in TERMS[kind] else code,
        number=lambda value: f"{value:,}",
        plain=lambda v: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False),
    )
    return environment


def paper(
    service: Service, tenant: str, template: str, language: Language, /, **context: object
) -> Paper:
    """A template asks for what the controller must say with `needed`, which notes each gap."""
    sender, missing = controller.of(service.store, tenant), set()

    def needed(field: str, purpose: str | None = None) -> str | None:
        said: str | None = sender.purposes.get(purpose) if purpose else getattr(sender, field)
        if said is None:
            missing.add(field)
        return said

    page = _templates(language).get_template(f"{template}.html")
    html = page.render(context, sender=sender, needed=needed, now=service.clock())
    return Paper(html=html, missing=sorted(missing))
