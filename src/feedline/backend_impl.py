"""Another name for `backend`."""

from feedline.backend import *  # noqa: F403
from feedline.backend import __all__, __getattr__  # noqa: F401
