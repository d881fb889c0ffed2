"""The results page: an Airflow 3 plugin that reads the results in XCom."""
