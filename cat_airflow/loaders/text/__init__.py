"""The text of a suite: its YAML, and the placeholders, templates and paths in its values."""
