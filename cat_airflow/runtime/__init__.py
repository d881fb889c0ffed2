"""What a running test of any kind uses: its queries, the files that it writes, and a second look after a lag."""
