"""What follows a passed gate: the commit, the pull request, its CI and comments, and the deployment."""
