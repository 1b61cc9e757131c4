"""What an outside verifier needs: checkpoints, keys, leaves and RFC 9162 proofs."""

from base64 import b64encode

from twincore.engine.service import Service
from twincore.errors import Invalid, NotFound
from twincore.operations.audit import witnesses
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.audit import (
    Consistency,
    ConsistencyQuestion,
    Inclusion,
    InclusionQuestion,
    Leaf,
    LeafRange,
)
from twincore.schemas.fields import Nothing, Page, cut_page
from twincore.storage.caller import Caller


def _text(data: bytes) -> str:
    return b64encode(data).decode()


@handles(routes.LEDGER_CHECKPOINT)
def checkpoint(service: Service, caller: Caller, _: Nothing) -> str:
    """The signed head of the ledger, with any cosignatures that witnesses have put on it."""
    with service.store.ledger.read() as connection:
        return witnesses.with_cosignatures(connection, service.store.chain.head(connection))


@handles(routes.VERIFIER_KEY)
def verifier_key(service: Service, caller: Caller, _: Nothing) -> str:
    """The public key that now signs the ledger."""
    return str(service.store.verifier_keys[-1][0])


@handles(routes.VERIFIER_KEYS)
def verifier_keys(service: Service, caller: Caller, _: Nothing) -> str:
    """Every public key that has signed the ledger, one on each line."""
    return "".join(f"{key}\n" for key, _ in service.store.verifier_keys)


@handles(routes.LEAVES)
def leaves(service: Service, caller: Caller, wanted: LeafRange) -> Page[Leaf]:
    """The bytes that are hashed. The cursor is the index to start the next page at."""
    found = service.store.ledger.query(service.store.chain.leaves, wanted.start, wanted.limit + 1)
    page, cursor = cut_page(found, wanted.limit, lambda _: found[-1][0])
    return Page[Leaf](items=[Leaf(index=n, leaf=_text(leaf)) for n, leaf in page], next=cursor)


@handles(routes.INCLUSION)
def inclusion(service: Service, caller: Caller, asked: InclusionQuestion) -> Inclusion:
    """A proof that an entry is in the ledger."""
    chain = service.store.chain
    with service.store.ledger.snapshot() as connection:
        head = chain.head(connection).size
        size = head if asked.size is None else asked.size
        if not asked.index < size <= head:
            raise Invalid("index must be below size, and size at most the ledger's")
        (entry,) = chain.entries(connection, [asked.index])
        if entry.header.tenant != caller.tenant and not caller.has("auditor"):
            raise NotFound("No entry of this tenant has this index.")
        proof = [_text(node) for node in chain.inclusion(connection, asked.index, size)]
    return Inclusion(index=asked.index, leaf=_text(entry.leaf), size=size, proof=proof)


@handles(routes.CONSISTENCY)
def consistency(service: Service, caller: Caller, asked: ConsistencyQuestion) -> Consistency:
    """A proof that the ledger has only grown between two sizes."""
    chain = service.store.chain
    with service.store.ledger.snapshot() as connection:
        head = chain.head(connection).size
        new = head if asked.new is None else asked.new
        if not asked.old <= new <= head:
            raise Invalid("old must be at most new, and new at most the ledger's size")
        proof = [_text(node) for node in chain.consistency(connection, asked.old, new)]
    return Consistency(old=asked.old, new=new, proof=proof)
