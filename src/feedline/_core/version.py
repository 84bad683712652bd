"""The version of feedline, and that of the DALI whose API it has."""

VERSION = "0.1.0"
AS_DALI = f"2.4.0+feedline.{VERSION}"  # for programs that ask `nvidia.dali` whether it is new enough
