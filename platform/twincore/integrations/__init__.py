"""Adapters for other frameworks. Each needs its extra, and the service runs without any."""
