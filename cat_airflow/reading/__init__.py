"""A query or a file becomes batches of values, whatever the engine."""
