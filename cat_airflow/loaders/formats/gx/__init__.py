"""Suites of Great Expectations 0.18 and 1.x."""

from cat_airflow.loaders.formats.gx import loader as loader
