"""The name `nvidia.dali` for feedline."""
