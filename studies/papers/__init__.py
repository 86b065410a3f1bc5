"""The figures of the two papers, and of what they left open. `STUDIES[name].save(stem)` makes one."""

from factorgraph.studies.papers import glassy_inference, planted, spherical, thresholds
from factorgraph.studies.papers.phase_diagram import phase_diagram
from factorgraph.studies.papers.plates import Study

FIGURES = planted.STUDIES | spherical.STUDIES
STUDIES = FIGURES | glassy_inference.STUDIES | thresholds.STUDIES

__all__ = ["FIGURES", "STUDIES", "Study", "phase_diagram"]
