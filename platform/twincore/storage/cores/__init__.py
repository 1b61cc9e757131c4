"""The two vector stores behind one contract. Importing this package loads no engine."""

from twincore.storage.cores.contract import Core, CoreError, Hits, Point, Scope, memory_key

__all__ = ["Core", "CoreError", "Hits", "Point", "Scope", "memory_key"]
