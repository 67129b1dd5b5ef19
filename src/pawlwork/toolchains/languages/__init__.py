"""One module for each language. Each defines `PROFILE`, a `LanguageProfile`. Read `go.py` first."""
