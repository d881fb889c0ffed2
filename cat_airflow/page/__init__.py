"""The results page: an Airflow 3 plugin that shows what the history holds."""
