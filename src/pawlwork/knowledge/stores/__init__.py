"""Where an index is kept. A store only replaces, deletes, and returns candidates."""
