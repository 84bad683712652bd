raise ImportError("feedline does not offer DALI's plugin.triton; see docs/differences.md")
