"""The Merkle tree of RFC 9162, section 2.1. No I/O."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from ._errors import Tampered

EMPTY_ROOT = sha256().digest()

Span = tuple[int, int]
"""The leaves from a start up to, and not including, an end."""


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def fold(peaks: Sequence[bytes]) -> bytes:
    """The root over perfect subtrees that are given from left to right."""
    if not peaks:
        return EMPTY_ROOT
    root = peaks[-1]
    for peak in peaks[-2::-1]:
        root = node_hash(peak, root)
    return root


class Frontier:
    """The roots of a tree's perfect subtrees: all that is needed to extend it."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def push(self, digest: bytes) -> list[bytes]:
        """Add a leaf hash. Return the nodes that it completes, by height from the leaf up."""
        completed = [digest]
        carry = self.size
        while carry & 1:
            digest = node_hash(self.peaks.pop(), digest)
            completed.append(digest)
            carry >>= 1
        self.peaks.append(digest)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return fold(self.peaks)


def perfect_spans(start: int, end: int) -> list[Span]:
    """Split a subtree of the RFC's tree into its perfect subtrees, from left to right."""
    spans = []
    while start < end:
        width = 1 << ((end - start).bit_length() - 1)
        spans.append((start, start + width))
        start += width
    return spans


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The subtrees whose roots are PATH(index, D[size]) of section 2.1.3.1."""
    spans = []
    start, end = 0, size
    while end - start > 1:
        middle = start + (1 << ((end - start - 1).bit_length() - 1))
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    return spans[::-1]


def consistency_spans(old: int, new: int) -> list[Span]:
    """The subtrees whose roots are PROOF(old, D[new]) of section 2.1.4.1, for 0 < old <= new."""
    # It is the path of the old tree's last leaf, from the largest subtree that ends in that leaf.
    start, path = old - 1, inclusion_spans(old - 1, new)
    while path and path[0][1] == start:
        start = path.pop(0)[0]
    return [(start, old), *path] if start else path


def verify_inclusion(
    digest: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> None:
    """Raise `Tampered` unless `digest` is leaf hash `index` of the tree with this size and root."""
    if 0 <= index < size and all(len(node) == 32 for node in (digest, *proof)):
        spans = inclusion_spans(index, size)
        if len(spans) == len(proof):
            for (start, _), node in zip(spans, proof, strict=True):
                digest = node_hash(node, digest) if start < index else node_hash(digest, node)
            if digest == root:
                return
    raise Tampered(index, "it is not in the signed tree")


def verify_consistency(
    old: int, new: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes
) -> None:
    """Raise `Tampered` unless the tree of size `new` extends the non-empty one of size `old`."""
    if 0 < old <= new and all(len(node) == 32 for node in proof):
        spans = consistency_spans(old, new)
        if len(spans) == len(proof):
            path = list(zip(spans, proof, strict=True))
            # The proof leaves out its first node when that is the old root itself.
            before = after = path.pop(0)[1] if spans and spans[0][1] == old else old_root
            for (start, _), node in path:
                if start < old:
                    before, after = node_hash(node, before), node_hash(node, after)
                else:
                    after = node_hash(after, node)
            if (before, after) == (old_root, new_root):
                return
    raise Tampered(None, f"the tree of size {new} does not extend the tree of size {old}")


def root_through(digest: bytes, index: int, size: int, proof: Sequence[bytes]) -> bytes:
    """The root that the tree had when leaf `index` was its last, from a verified proof."""
    for (start, _), node in zip(inclusion_spans(index, size), proof, strict=True):
        if start < index:
            digest = node_hash(node, digest)
    return digest
