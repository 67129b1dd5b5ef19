"""Turns search hits into an answer with citations, and checks an answer's figures and links against its sources.

Start with `cited_answer.py`, which is behind `pawl kb ask` and the MCP tool `rag_query`. The support agent uses
`passages.py` and `source_facts.py` as well.
"""
