"""Findings become words and a table."""
