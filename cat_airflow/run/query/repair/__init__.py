"""A script of statements that would make the second table equal the first. It is written, and never run."""
