"""Papers that can be sent: the access package, the letter, and the record of processing."""
