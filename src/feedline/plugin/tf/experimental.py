"""A data set whose pipeline takes other data sets as its inputs."""

from feedline.plugin.tf._dataset import DALIDatasetWithInputs
from feedline.plugin.tf._inputs import Input

__all__ = ["DALIDatasetWithInputs", "Input"]
