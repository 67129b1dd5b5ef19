"""From a prompt to a verified branch: the workflows behind `pawl run` and `pawl goal`. Start at `phases.py`.

Imports point down this list:

    service.py, launch.py   start, answer and resume a run, for the command line, the API and the worker
    phases.py               the tables of phases
    steering/, snapshots/   manual edits and `pawl apply`; a run's git objects, across machines and afterwards
    plan/, rounds/          the phases before the first round; the rounds of editing, judging and reflecting
    review/, deploy/        the reviewer; deploying, and commands on the live system
    publish/                the commit, the pull request, its CI and its comments
    context/                what the prompts show, the knowledge base, and corrections from earlier runs
    controller/             the rules that decide what follows a round
    job.py                  what every phase works with, including the editor's workspace
    events/, state/         the run's record, and what it adds up to
    progress/               the progress file and its TODOs
"""
