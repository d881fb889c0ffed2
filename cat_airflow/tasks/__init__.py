"""What Airflow sees: operators, the sensor and its trigger, task groups, the notifier and lineage."""
