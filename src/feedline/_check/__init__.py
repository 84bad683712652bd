"""`feedline check`: finds the files that a pipeline would fail on."""
