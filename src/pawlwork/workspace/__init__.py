"""Git trees, and the sandboxed processes that run in them."""
