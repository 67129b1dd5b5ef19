"""Pure rules that turn what the checks showed into lists of tests and findings."""
