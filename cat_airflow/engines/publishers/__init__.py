"""How each engine changes a table all at once. An engine that names none of these cannot publish."""
