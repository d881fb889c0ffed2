"""Find each row's partner among the rows of the other set."""
