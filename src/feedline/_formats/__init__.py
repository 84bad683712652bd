"""File lists, folders and other ways of storing a data set."""
