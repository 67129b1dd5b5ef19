"""The doors that a browser or another program reaches over HTTP."""
