"""The tool loop that every role shares. It knows nothing of files or git."""
