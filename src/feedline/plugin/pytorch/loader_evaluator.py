raise ImportError("feedline does not offer DALI's plugin.pytorch.loader_evaluator; see docs/differences.md")
