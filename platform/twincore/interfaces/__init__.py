"""HTTP, the console, MCP, the library and import. They translate and call, and decide nothing."""
