"""The steps of a search that are the same for every store: terms, fusion, language detection and snippets.

`KnowledgeBase.search`, in `pawlwork.knowledge.base`, calls them in order. Start there, and then read `fusion.py`.
"""
