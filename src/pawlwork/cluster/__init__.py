"""The door to Temporal. It only says which run is to move next: all state stays in the journal."""
