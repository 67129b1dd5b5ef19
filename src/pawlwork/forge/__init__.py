"""Pull requests, CI and issues, on GitHub and on Gitea or Forgejo. It knows nothing of git or of runs."""
