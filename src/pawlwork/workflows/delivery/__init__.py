"""From a prompt to a verified branch: the workflows behind `pawl run` and `pawl goal`."""
