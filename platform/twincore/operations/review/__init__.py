"""The table in force, and how it changes."""
