"""Parts of DALI's PyTorch plugin that feedline does not offer."""
