"""What the checks of a table measure, as data with no sentence and no verdict.

A finding holds what was measured beside the limits that were set for it. ``run/judge.py`` makes a verdict of it, and
``message/checks/`` has its words, in the module of the same name.
"""
