"""Runs a user's code in other processes."""
