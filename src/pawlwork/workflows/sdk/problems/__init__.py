"""What the SDK checks can find. `rules.py` lists the rules, and `report.py` has the types that record a violation."""
