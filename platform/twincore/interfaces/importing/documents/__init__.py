"""Documents: each file becomes one memory, whose text is Markdown."""
