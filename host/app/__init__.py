"""From a deployment into the user's app: its files, and the code that loads them the same way."""

from edgehost.app.kotlin import app_code
from edgehost.app.package import check_package, copy_into_app

__all__ = ["app_code", "check_package", "copy_into_app"]
