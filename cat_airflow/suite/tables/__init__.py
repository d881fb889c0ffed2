"""A table and its checks, as a file or an operator gives them, become tests."""
