"""Batches of rows become differences. ``sets.py`` is the way in, and each folder has one job."""
