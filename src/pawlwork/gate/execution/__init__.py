"""Runs checks in the sandbox, on the base, the change and hybrids of the two. Start at `executor.py`.

Each module calls only those below it:

    executor.py      which trees each check runs on
    base_runs.py     the base's results, from `result_cache.py` if possible
    experiments.py   whether the base's tests fail only because the sandbox lacks something
    tree_runner.py   runs a check on a given tree, and reruns tests that may be flaky
    workdir.py       checks a tree out and installs its dependencies, with `pool.py` and `base_cache.py`
    observer.py      runs one command, and reads its results
"""
