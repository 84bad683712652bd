"""Parquet files. `columns` and `files` import PyArrow."""
