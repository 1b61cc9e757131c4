"""The web server, which puts the API, the console and MCP on one port."""
