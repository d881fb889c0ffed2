"""Rows of one set: when two are equal, and how they are held in memory and on disk."""
