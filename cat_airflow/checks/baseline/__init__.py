"""What is usual for a value, by the same value on earlier days."""
