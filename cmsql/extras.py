"""Libraries that only charts and reports need."""

from importlib import import_module
from typing import Any

from cmsql.errors import CmsqlError

INSTALL_REPORT = 'Install the report extra from the cmsql checkout: pip install ".[report]"'


def report_library(name: str) -> Any:
    """Import a library of the `report` extra, or say how to get it."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise CmsqlError(
            "Charts and reports need {name}, which is not installed. {install_report}",
            name=error.name,
            install_report=INSTALL_REPORT,
        ) from error
