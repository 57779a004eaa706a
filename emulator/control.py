"""Asking the supervisor of running phones to do something: one line of JSON each way."""

import json
import os
import socket
from typing import Any

from edgeemulator.errors import EmulatorError
from edgeemulator.layout import LabFolder


def request(folder: LabFolder, action: str, phone: int | None = None, **arguments: object) -> Any:
    message = {"action": action, "phone": phone, "arguments": arguments}
    try:
        # After a restart, anyone may have made a temporary folder of the same name.
        if folder.path.lstat().st_uid != os.geteuid():
            raise EmulatorError(f"{folder.path} belongs to another user. Start phones of your own.")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(folder.control_socket))
            connection.sendall(json.dumps(message).encode() + b"\n")
            with connection.makefile("rb") as reader:
                reply = json.load(reader)
    except (OSError, json.JSONDecodeError) as error:
        raise EmulatorError(
            f"The virtual phones in {folder.path} are not running. Start them again."
        ) from error
    if "error" in reply:
        raise EmulatorError(reply["error"])
    return reply["result"]
