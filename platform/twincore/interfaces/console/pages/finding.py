"""Finding a person by a value, and erasing it from other people's memories.

The value travels only in forms, so no address and no browser's history holds it.
"""

from fastapi import Response

from twincore.errors import Invalid, NotFound
from twincore.interfaces.console import people
from twincore.interfaces.console.page_context import PageContext, Screen, address
from twincore.interfaces.console.pages import register
from twincore.schemas import routes
from twincore.schemas.finding import Holders

# A form has at most 50 fields, and each user is one.
_PAGE = 25
_CHOSEN = "subject-"


def _render(ctx: PageContext, value: str, found: Holders | None) -> Response:
    """An erasure in the register, which `case` names, lends the form its date and reference."""
    case = ctx.call(routes.VIEW_REQUEST, id=id) if (id := ctx.asked("case")) else None
    return ctx.render("find", value=value, found=found, case=case)


def ask(ctx: PageContext) -> Response:
    ctx.require(routes.FIND_PERSON)
    if ctx.error and ctx.given("do") == "erase":
        return search(ctx)
    return _render(ctx, ctx.given("value") or "", None)


def search(ctx: PageContext, value: str | None = None) -> Response:
    if not (value := value or ctx.given("value")):
        raise Invalid("Give an email address, a phone number or a name.")
    page = {"limit": _PAGE, "cursor": ctx.given("after")}
    found = ctx.call(routes.FIND_PERSON, value=value, mentions=True, **page)
    return _render(ctx, value, found)


def search_shared(ctx: PageContext) -> Response:
    """From a user's Erase tab, where a token stands for the value."""
    for one in ctx.call(routes.ELSEWHERE, user_id=ctx.form.get("user_id"), reveal=True):
        if one.token == ctx.given("token"):
            return search(ctx, one.value)
    raise NotFound("This value no longer appears anywhere else.")


def open_user(ctx: PageContext) -> Response:
    return ctx.go(address(people.find(ctx, ctx.form.get("user_id", "")).path))


def erase(ctx: PageContext) -> Response:
    if not (chosen := [n.removeprefix(_CHOSEN) for n in ctx.form if n.startswith(_CHOSEN)]):
        raise Invalid("Choose the users whose memories mention this person. Nothing was erased.")
    if "sure" not in ctx.form:
        raise Invalid("Confirm that these mentions are of this person. Nothing was erased.")
    terms = {"reference": ctx.given("reference"), "received_at": register.received_at(ctx)}
    made = ctx.call(routes.ERASE_VALUE, value=ctx.given("value"), subjects=chosen, **terms)
    return ctx.go(address(f"/requests/{made.id}"))


_ACTIONS = {"search": search, "shared": search_shared, "open": open_user, "erase": erase}
SCREENS = (Screen("/find", ask, _ACTIONS),)
