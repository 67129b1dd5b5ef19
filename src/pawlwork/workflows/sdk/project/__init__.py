"""An SDK project as its settings define it. Read `sdk_project.py` first. `profiles.toml` describes each language."""
