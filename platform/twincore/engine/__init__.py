"""What a running service keeps open: the guard, vaults, caches, ranking and indexers."""
