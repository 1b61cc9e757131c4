"""Working memory: blocks, state, offloaded steps, and the context made of them."""
