"""``Watch`` measures each day of a table, holds one day to the others, and names the cause of what is unusual."""
