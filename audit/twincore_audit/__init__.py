"""A signed, hash-chained ledger whose bodies can be destroyed. The format: docs/ledger.md."""

from ._appender import Appender
from ._bundle import COSIGNED, verify_bundle, verify_witnessed
from ._checkpoint import Checkpoint, open_checkpoint
from ._cosignature import WitnessKey
from ._csv import csv_lines
from ._entry import Draft, Entry, Header
from ._errors import AuditError, Malformed, Tampered
from ._insert import Rows, insert
from ._ledger import Ledger
from ._merkle import leaf_hash, verify_consistency, verify_inclusion
from ._notes import Signer, VerifierKey, open_note
from ._policy import Witness, Witnessed, WitnessPolicy, check_quorum
from ._receipt import verify_receipt
from ._schema import create_v1, metadata
from ._sealing import SealKey
from ._verify import Verification

__all__ = [
    "COSIGNED",
    "Appender",
    "AuditError",
    "Checkpoint",
    "Draft",
    "Entry",
    "Header",
    "Ledger",
    "Malformed",
    "Rows",
    "SealKey",
    "Signer",
    "Tampered",
    "Verification",
    "VerifierKey",
    "Witness",
    "WitnessKey",
    "WitnessPolicy",
    "Witnessed",
    "check_quorum",
    "create_v1",
    "csv_lines",
    "insert",
    "leaf_hash",
    "metadata",
    "open_checkpoint",
    "open_note",
    "verify_bundle",
    "verify_consistency",
    "verify_inclusion",
    "verify_receipt",
    "verify_witnessed",
]
