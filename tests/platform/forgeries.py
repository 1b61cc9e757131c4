"""What mypy must reject. test_forgery.py checks this file, and nothing runs it.

Strict mypy reports an ignore that is not needed, so the file passes only if each marked line has
the error that it names.
"""

from dataclasses import replace

from twincore.engine.indexer import encode
from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.kinds import Body, MemoryBody
from twincore.schemas.memories import Recall, Recalled, Write, Written
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.records import Record
from twincore.storage.versions import Placed, Routed, Version
from twincore_guard import Content, Masked
from twincore_routing import Decision


def masked_text(service: Service, masked: Masked) -> None:
    Masked("raw")  # type: ignore[call-arg]
    masked.text = "raw"  # type: ignore[misc]
    masked.metadata = {"to": "raw"}  # type: ignore[misc]
    replace(masked, text="raw")  # type: ignore[type-var]
    encode(service.index.encoder, ["raw"])  # type: ignore[list-item]


def placements(routed: Routed, decision: Decision) -> None:
    decision.core = "system"  # type: ignore[misc]
    routed.decision = decision  # type: ignore[misc]
    Routed(routed.owner, routed.traits, "system", "")  # type: ignore[arg-type]


def versions(version: Version[MemoryBody], routed: Routed, body: MemoryBody) -> None:
    Version(routed, "raw", body)  # type: ignore[arg-type]
    Version(routed, Content("raw"), body)  # type: ignore[arg-type]
    Version("user", version.masked, body)  # type: ignore[arg-type]
    replace(version, masked="raw")  # type: ignore[arg-type]
    version.masked = Masked.empty()  # type: ignore[misc]


def commits(commit: Commit, caller: Caller, record: Record[Body]) -> None:
    commit.put(caller, record)  # type: ignore[arg-type]
    commit.log(caller, "write", {})  # type: ignore[arg-type]
    commit.log_header(caller, "write", None, None)  # type: ignore[arg-type]


class LaxMasked(Masked): ...  # type: ignore[misc]


class LaxRouted(Routed): ...  # type: ignore[misc]


class LaxPlaced(Placed[Body]): ...  # type: ignore[misc]


class LaxVersion(Version[Body]): ...  # type: ignore[misc]


@handles(routes.WRITE)
def matches(service: Service, caller: Caller, request: Write) -> Written:
    raise NotImplementedError


@handles(routes.WRITE)  # type: ignore[arg-type]
def takes_another_request(service: Service, caller: Caller, request: Recall) -> Written:
    raise NotImplementedError


@handles(routes.WRITE)  # type: ignore[arg-type]
def gives_another_answer(service: Service, caller: Caller, request: Write) -> Recalled:
    raise NotImplementedError
