"""The headings that tell what a column holds. Within a role, an earlier set wins over a later one."""

import re

PATH = ({"path", "file", "filename", "filepath", "image", "imagepath"}, {"img", "filepaths", "imagename", "imageid"})
LABEL = (
    {"label", "class"},
    {"labels", "classname", "labelname", "category", "choice", "choices", "finelabel"},
    {"target", "classid", "labelid", "categoryid", "classindex"},
    {"diagnosis", "dx", "species", "breed"},
)
DOMAIN = ({"domain"},)
# From the widest, since a patient's lesions and slides then stay together too.
_GROUPS = ("group", "patient", "subject", "participant", "case", "study", "lesion", "slide", "video", "clip")
GROUP = tuple({name, f"{name}id"} for name in _GROUPS)
SPLIT = ({"split"},)
MAYBE_SPLIT = {"subset", "set", "dataset", "partition", "phase", "usage"}  # if they name one at all
IDENTIFIER = re.compile(r"(?!class|label|category).*(id|name|code|path|file|image|img)s?")


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def header_likeness(cells: list[str]) -> int:
    keys = set(map(heading_key, cells))
    names_path, names_label = (any(keys & names for names in role) for role in (PATH, LABEL))
    return 2 * (names_path or "id" in keys) + names_label
