"""The tables. Each has one module here that owns its SQL, and gives typed rows."""
