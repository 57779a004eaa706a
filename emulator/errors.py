"""The failure that users of virtual phones and SDK emulators are told about."""


class EmulatorError(Exception):
    """A phone cannot be set up, started or controlled. The message names the cause and the next step."""
