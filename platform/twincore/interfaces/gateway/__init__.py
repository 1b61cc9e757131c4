"""The gateway: OpenAI's two APIs in front of an upstream that sees only tokens."""
