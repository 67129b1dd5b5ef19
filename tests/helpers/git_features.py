"""Repositories that use git's filters, and a look into their objects."""

import subprocess

SECRET = "the-clear-text-of-a-secret"


def with_lfs(project, *patterns):
    project.git("lfs", "install", "--local", "--skip-repo")
    project.git("lfs", "track", *patterns)
    return project


def with_git_crypt(project):
    project.git("crypt", "init")
    attributes = "secrets/** filter=git-crypt diff=git-crypt\n.gitattributes !filter !diff\n"
    return project.commit({".gitattributes": attributes, "secrets/key": f"{SECRET}\n"})


def stored(project, name):
    return subprocess.run(["git", "cat-file", "blob", name], cwd=project.root, capture_output=True, check=True).stdout


def all_objects(project):
    """Also those that nothing refers to."""
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=project.root, capture_output=True, check=True).stdout
