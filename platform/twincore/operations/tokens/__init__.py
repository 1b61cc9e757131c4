"""Tokens, both ways: masking without storing a memory, and unmasking."""
