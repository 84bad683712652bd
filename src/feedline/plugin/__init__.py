"""DALI's iterators, one module per framework. Importing such a module imports its framework."""
