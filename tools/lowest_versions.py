"""Prints pip constraints that hold each dependency at the lowest version that pyproject.toml allows.

What the tests pin to one version, such as PyTorch, is left at that.
"""

import re
import tomllib
from pathlib import Path


def lowest(project):
    groups = project["dependencies"], *project["optional-dependencies"].values()
    matches = (re.match(r"([\w-]+)(?:\[.*\])?([>=]=)([\w.]+)", each) for group in groups for each in group)
    bounds = {match.groups() for match in matches if match}
    pinned = {name for name, relation, _ in bounds if relation == "=="}
    return sorted(f"{name}=={version}" for name, _, version in bounds if name not in pinned)


if __name__ == "__main__":
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8")
    print(*lowest(tomllib.loads(text)["project"]), sep="\n")
