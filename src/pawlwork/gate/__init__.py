"""The gate: it runs a project's checks on an exact tree, compares them with the base, and gives a verdict.

It never uses a model. To follow `pawl verify`, read these in order:

1. `verify.py` finds the base and the tree to judge, and loads the settings.
2. `gate.py` lists the steps of one verdict.
3. `execution/executor.py` decides which trees each check runs on, and runs it there.
4. `rules/evaluation.py` turns what the checks showed into findings. `rule_table.py` lists every rule.
5. `proof/assessment.py` asks whether the tests bear on the change.
6. `verdict.py` adds the check results and the findings up to `pass`, `fail` or `suspect`.
"""
