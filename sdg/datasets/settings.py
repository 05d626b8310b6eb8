from typing import Annotated, Literal

from pydantic import Field, field_validator

from sdg.datasets.decode import Fit
from sdg.datasets.value_range import WrittenRange
from sdg.settings import Added, Settings, Size

OFF = "off"
FOLDER_ROLES = ("domain", "split", "class", "group", "any")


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
    depth_scale: float | None = Field(None, gt=0)
    """The value that means one metre in your 16-bit depth maps, which need it: 1000 for millimetres, 256 in KITTI."""
    depth_cap: float = Field(80.0, gt=0)
    """The greatest depth that is scored, in metres."""
    ground_truth: Literal["lidar", "annotated"] = "lidar"
    """What the kitti benchmark is scored against: raw `lidar` scans, or the `annotated` depth maps."""
    folders: Added[str | None] = None
    """What each level of folders is, as in `domain/class`: `domain`, `split`, `class`, `group` or `any`."""
    file_names: Added[Annotated[str, Field(pattern=r"\{class\}")] | None] = None
    """Where the class stands in a file's name: `{class}.*` for cat.7.jpg, or `*_{class}` for 0007_cat.jpg."""
    table: Added[str | None] = None
    """The label tables to read in a folder, such as `labels.csv` or `fold1_*.txt`, or `off`."""
    path_column: Added[str | None] = None
    """The column that names the images, or a pattern of several, such as `patch_{slide}_{x}.png`."""
    label_column: Added[str | None] = None
    """The column of classes, or one column of 0 and 1 for each class, as in `cat,dog`, or `off`."""
    domain_column: Added[str | None] = None
    """The column of domains, or `off`."""
    group_column: Added[str | None] = None
    """The column of groups, such as patients or videos, or `off`."""
    split_column: Added[str | None] = None
    """The column of splits, or `off`."""

    @field_validator("folders")
    @classmethod
    def _check_roles(cls, value: str | None) -> str | None:
        value = value and value.lower().strip("/")
        if value and not set(value.split("/")) <= set(FOLDER_ROLES):
            raise ValueError(f"each level is one of {', '.join(FOLDER_ROLES)}")
        return value

    @property
    def folder_roles(self) -> list[str]:
        return self.folders.split("/") if self.folders else []

    @property
    def training_defaults(self) -> dict[str, bool]:
        return self.model_dump(include={"flip", "recolour"}, exclude_none=True)
