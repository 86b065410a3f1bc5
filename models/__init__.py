"""The built-in models. They are declarations only, written as a user would write them."""

from factorgraph.models.ising import Ising
from factorgraph.models.planted_spin_glass import PlantedSpinGlass

__all__ = ["Ising", "PlantedSpinGlass"]
