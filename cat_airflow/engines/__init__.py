"""A file per engine, and the lookup that leads from a connection to its engine."""
