"""How much memory this process uses, and the device has left."""


def memory_bytes(key: str, path: str = "/proc/self/status") -> int | None:
    """A figure from one of Linux's `Key: 123 kB` files. None on other systems."""
    try:
        with open(path, "rb") as lines:
            return next((int(line.split()[1]) << 10 for line in lines if line.startswith(key.encode())), None)
    except OSError:
        return None
