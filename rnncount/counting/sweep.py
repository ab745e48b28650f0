"""The sweep lives in rnncount.sweeps."""

from rnncount.sweeps.results import Tally  # noqa: F401
from rnncount.sweeps.sweep import sweep  # noqa: F401
