"""What writes the files that follow from the declarations of options and checks. `make schema` runs it."""
