"""The formats of a report file."""
