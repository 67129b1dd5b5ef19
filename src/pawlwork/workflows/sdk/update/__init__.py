"""What `pawl sdk update` adds to a run: removals, deprecations, and the release that they call for."""
