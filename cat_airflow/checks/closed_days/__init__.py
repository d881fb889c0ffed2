"""What Unchanged needs: the fingerprints of days, the record of them in the history, and how the two differ."""
