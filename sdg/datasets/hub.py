"""Files from the Hugging Face Hub, through its cache."""

from pathlib import Path
from typing import Any

from sdg.errors import UserError


def download(repository: str, file: str, instead: str, **options: Any) -> Path:
    """`instead` tells the user what to do when the Hub cannot be reached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file, **options)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file, **options))
    except Exception as error:  # the client lets through the errors of whichever transport it uses
        reason = (str(error) or type(error).__name__).splitlines()[0]
        raise UserError(f"Cannot download {repository} from Hugging Face ({reason}). {instead}") from None
