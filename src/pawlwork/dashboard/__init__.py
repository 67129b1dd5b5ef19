"""The operator's pages. They are drawn on the server from the journal, and act through the command line."""
