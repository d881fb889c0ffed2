"""A reconciliation: which tables it takes, and the test of each."""
