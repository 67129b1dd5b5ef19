"""What the journal tells about runs: timelines, rounds, figures, and their export. It changes no run."""
