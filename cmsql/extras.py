"""Libraries that only charts and reports need."""

from importlib import import_module
from typing import Any

from cmsql.errors import CmsqlError


def report_library(name: str) -> Any:
    """Import a library of the `report` extra, or say how to get it."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise CmsqlError(
            f"Charts and reports need {error.name}, which is not installed. "
            "Install cmsql with its report extra: pip install 'cmsql[report]'"
        ) from error
