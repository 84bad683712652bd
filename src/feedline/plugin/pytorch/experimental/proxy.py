raise ImportError("feedline does not offer DALI's plugin.pytorch.experimental.proxy; see docs/differences.md")
