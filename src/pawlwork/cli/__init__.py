"""The `pawl` command. It parses arguments, calls a service and presents the result.

Start at `main.py`, then read the command that interests you in `commands/`. The other modules are what several
commands share: `driver.py` runs the delivery service in a terminal, and `report.py` presents a run.
"""
