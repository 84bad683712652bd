"""Parquet files. Importing `columns` or `files` imports PyArrow."""
