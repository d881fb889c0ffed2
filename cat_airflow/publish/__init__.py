"""The sinks: a result becomes an alert, a file or rows of a table."""
