"""The Python library, and the two ways in which it reaches a service."""
