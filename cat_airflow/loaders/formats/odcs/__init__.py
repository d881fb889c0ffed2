"""What a contract of the Open Data Contract Standard says, and how its rules become checks."""

from cat_airflow.loaders.formats.odcs import loader as loader
