"""SodaCL, as Soda Core 3.5 reads it."""

from cat_airflow.loaders.formats.soda import loader as loader
