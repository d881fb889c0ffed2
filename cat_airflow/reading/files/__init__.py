"""CSV files and Excel sheets, as people save them, become typed tables."""
