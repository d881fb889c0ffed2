"""The command line."""

from cat_airflow.cli.commands import main

__all__ = ["main"]
