"""What a test is told, and what it answers: the options, the result and the errors."""
