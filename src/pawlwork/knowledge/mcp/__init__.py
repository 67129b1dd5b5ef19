"""The knowledge base as an MCP server. Start with `tools.py`; `http_server.py` serves the same tools over HTTP."""
