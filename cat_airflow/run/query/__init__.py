"""A test of queries: its key ranges, its run, and the merge of its findings."""
