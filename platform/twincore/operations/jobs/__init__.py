"""Work that is owed to the stores. Each job is idempotent and finds its work in the ledger."""
