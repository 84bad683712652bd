"""Work that is planned for a whole batch in Python and then run without the GIL."""
