"""Long-term memory above the messages: facts, scenes and the profile."""
