raise ImportError("feedline does not offer DALI's experimental.torchvision; see docs/differences.md")
