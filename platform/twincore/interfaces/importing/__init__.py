"""Bring memories in from files."""
