from pydantic import Field

from sdg.settings import Settings, Size
from sdg.stages.decode import Fit


class DataSettings(Settings):
    size: Size = (224, 224)
    """Stored image size, as PX or WIDTHxHEIGHT."""
    fit: Fit = "stretch"
    """How a picture of another shape gets that size: `stretch`, `crop` or `pad`."""
    validation: float = Field(0.1, ge=0, le=0.5)
    """Share of each class that is held out, where the data has no validation split of its own."""
    skip_unreadable: bool = False
    """Leave out files that cannot be decoded, and record them, instead of stopping."""
