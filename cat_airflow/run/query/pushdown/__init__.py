"""Let the database prove rows equal, so that they need not be read. It never decides that rows differ."""
