"""The compliance console."""
