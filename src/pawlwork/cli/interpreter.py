"""Tunes Python for a program that spends its start on imports. The Python API leaves its caller's settings alone."""

import gc
import sys

# Most objects come from imports and live as long as the process, so looks for garbage among them waste time.
_OBJECTS_OF_ALL_IMPORTS = 500_000
# The older generations follow closely, or a server would keep its garbage for many thousands of requests.
_LATER_THRESHOLDS = (50_000, 1, 1)
# A thread imports the model's client. After each wait for git, the main thread waits this long for its turn.
_SWITCH_SECONDS = 0.0005


def tune_interpreter() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_OBJECTS_OF_ALL_IMPORTS)
    gc.callbacks.append(lambda *_: gc.set_threshold(*_LATER_THRESHOLDS))
