"""One module for each test runner, and for each tool that starts one. Each defines `PROFILE`, a `RunnerProfile`.

Read `go.py` for a runner whose output is parsed, and `mocha.py` for one that is made to write a report.
"""
