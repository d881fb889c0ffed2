"""The table that checks read: its columns, its one scan, and the samples of its offending rows."""
