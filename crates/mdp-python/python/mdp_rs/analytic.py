"""The five functions of `emdp.analytic`, under the same names and with the same arguments.

Unlike emdp's, they refuse probabilities that do not sum to 1, and take a discount of 1.
"""

from ._core import (
    calculate_P_pi,
    calculate_R_pi,
    calculate_successor_representation,
    calculate_V_pi,
    calculate_V_pi_from_successor_representation,
)

__all__ = [
    "calculate_P_pi",
    "calculate_R_pi",
    "calculate_V_pi",
    "calculate_V_pi_from_successor_representation",
    "calculate_successor_representation",
]
