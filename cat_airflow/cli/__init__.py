"""The command line."""

from cat_airflow.cli.startup import main

__all__ = ["main"]
