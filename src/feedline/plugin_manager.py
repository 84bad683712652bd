raise ImportError("feedline does not offer DALI's plugin_manager; see docs/differences.md")
