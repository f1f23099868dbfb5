"""Tabular Markov decision processes: from logged transitions to values and policies that can be trusted.

>>> import mdp_rs
>>> log = mdp_rs.generate("shop").simulate(policy="uniform", episodes=5000)
>>> better = mdp_rs.estimate(log).improve(1.0)
>>> better.interval[0] > better.logged_return
True
"""

from . import analytic
from ._core import VERSION, set_threads
from .errors import (
    DataError,
    LimitError,
    MdpError,
    ModelError,
    NotProvenError,
    StoppedError,
    UndefinedError,
    UsageError,
)
from .model import Mdp
from .reading import convert, estimate, generate, load
from .results import Gradients, Picture, Result, Spectrum, Values
from .robust import Robust
from .sampled import SampledMdp
from .table import Table

__version__ = VERSION
__all__ = [
    "DataError",
    "Gradients",
    "LimitError",
    "Mdp",
    "MdpError",
    "ModelError",
    "NotProvenError",
    "Picture",
    "Result",
    "Robust",
    "SampledMdp",
    "Spectrum",
    "StoppedError",
    "Table",
    "UndefinedError",
    "UsageError",
    "Values",
    "analytic",
    "convert",
    "estimate",
    "generate",
    "load",
    "set_threads",
]
