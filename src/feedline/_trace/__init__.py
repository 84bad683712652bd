"""Records the user's calls as a graph."""
