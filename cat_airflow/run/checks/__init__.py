"""The checks of one table: their SQL, their one scan, and their verdicts."""
