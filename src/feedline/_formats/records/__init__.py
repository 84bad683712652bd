"""Files of many records: where the records lie, and their index files."""
