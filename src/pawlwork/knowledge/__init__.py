"""The knowledge base: reading documents, splitting and storing them, and searching them."""
