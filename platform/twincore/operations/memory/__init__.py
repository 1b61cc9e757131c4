"""The write path, the read path, and what they keep."""
