"""Batches, element types, tickets, memory and errors."""
