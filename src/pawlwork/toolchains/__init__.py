"""What Pawlwork knows about each language and each test runner. Start at `profiles.py`.

Each module in `languages/` and `runners/` is one profile, and `discovery.py` finds them. The other modules answer
questions across all profiles, so that the gate need not name a language or a runner.
"""
