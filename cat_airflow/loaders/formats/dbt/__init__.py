"""What a dbt project's manifest says, and how its tests become ours."""

from cat_airflow.loaders.formats.dbt import loader as loader
