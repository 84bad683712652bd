"""From a graph to the steps that compute it."""
