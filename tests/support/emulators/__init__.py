"""Warehouses' dialects that can be run here. Each module's ``started`` yields a connection's fields, and a function
that runs a statement with the right to write."""
