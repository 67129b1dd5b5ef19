"""The code that detects each rule of `gate/rule_table.py`. Start at `evaluation.py`, and then `detector.py`.

Most rules compare what the checks showed on the base, the change and the hybrid trees. Those in `tamper/` read the
new source code instead.
"""
