raise ImportError("feedline does not offer DALI's experimental.dynamic; see docs/differences.md")
