"""Where DALI keeps the `pipeline_def` that takes `debug=True`. Ours is the ordinary one."""

from feedline._pipeline.decorator import pipeline_def

__all__ = ["pipeline_def"]
