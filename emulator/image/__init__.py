"""The files of a virtual phone: its commands, properties and services."""
