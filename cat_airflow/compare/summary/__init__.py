"""What is kept of the differences: their counts, a sample, and what they have in common."""
