"""The HTTP API. It translates and calls, and decides nothing."""
