"""What a contract of the Open Data Contract Standard says, and how its rules become checks."""
