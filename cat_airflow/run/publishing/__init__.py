"""Write, audit, publish: staged rows are copied, checked and put into their table, all in one transaction."""
