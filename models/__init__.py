"""The built-in models. They are declarations only, written as a user would write them."""

from factorgraph.models.codes import LDPC, LinearCode
from factorgraph.models.constraints import KSAT, XORSAT, DilutedPSpin
from factorgraph.models.dense import (
    IsingPSpin,
    MixedPSpin,
    SherringtonKirkpatrick,
    SphericalPSpin,
    SpikedTensor,
)
from factorgraph.models.hard_core import HardCoreGas
from factorgraph.models.ising import Ising, RandomFieldIsing
from factorgraph.models.planted_spin_glass import IsingBlockModel, PlantedSpinGlass
from factorgraph.models.potts import Colouring, PlantedColouring, PlantedPotts, Potts, StochasticBlockModel

__all__ = [
    "KSAT",
    "LDPC",
    "XORSAT",
    "Colouring",
    "DilutedPSpin",
    "HardCoreGas",
    "Ising",
    "IsingBlockModel",
    "IsingPSpin",
    "LinearCode",
    "MixedPSpin",
    "PlantedColouring",
    "PlantedPotts",
    "PlantedSpinGlass",
    "Potts",
    "RandomFieldIsing",
    "SherringtonKirkpatrick",
    "SphericalPSpin",
    "SpikedTensor",
    "StochasticBlockModel",
]
