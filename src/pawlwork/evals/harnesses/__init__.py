"""How a case of each workflow is tried, scored, and traced to the step that went wrong."""
