"""Reading the ledger: search, proofs, bundles, reports and verification."""
