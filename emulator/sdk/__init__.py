"""Android Virtual Devices, run with the user's own Android SDK."""
