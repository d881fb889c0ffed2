"""A YAML file becomes test definitions. Nothing here opens a connection."""
