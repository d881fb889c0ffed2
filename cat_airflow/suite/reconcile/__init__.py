"""Two databases become a test for each table."""
