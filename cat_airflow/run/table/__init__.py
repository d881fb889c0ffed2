"""The checks of one table: ``run.py`` runs them, and ``checks/`` has a file for each kind."""
