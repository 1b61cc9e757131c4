"""The gateway: what is sent to a model, what is filled in its reply, and what is remembered."""
