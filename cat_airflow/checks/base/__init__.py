"""How a check is declared: its base classes, the forms that it is written in, and the types of its fields."""
