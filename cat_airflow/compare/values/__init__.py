"""One value or one column: when two are equal, and the hash that equal ones share."""
