"""Runs a plan: order, threads, prefetching and bad samples."""
