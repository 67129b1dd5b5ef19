"""The knowledge base: it reads documents into an index, and searches that index by keyword and by meaning.

Start with `base.py`, whose `KnowledgeBase` is one open index. `ingest/` fills an index, `search/` has the steps of a
search, `stores/` keeps the data, `answers/` turns hits into a cited answer, and `mcp/` serves it all to MCP clients.
Nothing here runs git or any other process; `pawlwork.workflows.knowledge` does that.
"""
