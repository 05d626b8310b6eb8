from typing import Literal

from pydantic import Field

from sdg.datasets.decode import Fit
from sdg.datasets.ground_truth import KITTI_PER_METRE
from sdg.datasets.value_range import WrittenRange
from sdg.settings import Added, Settings, Size


class DataSettings(Settings):
    size: Size = (224, 224)
    """Stored image size, as PX or WIDTHxHEIGHT."""
    fit: Fit = "stretch"
    """How an image of another shape gets that size: `stretch`, `crop` or `pad`."""
    range: Added[WrittenRange | None] = None
    """The values that are black and white in images of more than 8 bits, as in 0,4095. `none` measures them."""
    validation: float = Field(0.1, ge=0, le=0.5)
    """Share of each class that is held out, where the data has no validation split of its own."""
    skip_unreadable: bool = False
    """Leave out files that are damaged or missing, and record them, instead of stopping."""
    flip: bool | None = None
    """`false` when labels depend on left and right: training on this data will not mirror it."""
    recolour: bool | None = None
    """`false` when labels depend on colour: training on this data will not change its colours."""
    depth_scale: float = Field(KITTI_PER_METRE, gt=0)
    """The value that means one metre in your 16-bit depth maps: 256 as in KITTI, or 1000 for millimetres."""
    depth_cap: float = Field(80.0, gt=0)
    """The greatest depth that is scored, in metres."""
    ground_truth: Literal["lidar", "annotated"] = "lidar"
    """What the kitti benchmark is scored against: raw `lidar` scans, or the `annotated` depth maps."""

    @property
    def training_defaults(self) -> dict[str, bool]:
        return self.model_dump(include={"flip", "recolour"}, exclude_none=True)
