"""The data sources that a suite defines: connection strings, and files."""
