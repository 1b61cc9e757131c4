"""What the console needs and the API does not offer. Its routes have no HTTP address."""
