from typing import Literal

from sdg.core.methods._stylization import StylizationSettings
from sdg.settings import Name, Several


class SearchSettings(StylizationSettings):
    strategy: Literal["trials", "gumbel"] = "trials"
    """`trials` trains briefly at each cut and scores the results. `gumbel` is the paper's search."""
    candidates: Several[Name] = ()
    """The cuts to choose among. The default is every usable cut of the backbone."""
