"""A phone's /data: a plain folder, or a file system in memory whose size can change."""

import ctypes
import os
import shutil

from edgeemulator.errors import EmulatorError
from edgeemulator.layout import PhoneFolder

MS_REMOUNT = 32
MAX_TRIES = 1000


class Storage:
    def __init__(self, folder: PhoneFolder, size_bytes: int | None) -> None:
        self._path = folder.data
        self._size_bytes = size_bytes
        if size_bytes is not None:
            self._mount(size_bytes, flags=0)
        shutil.copytree(folder.first_data, folder.data, symlinks=True, dirs_exist_ok=True)

    def set_free_space(self, free_bytes: int | None) -> None:
        if self._size_bytes is None:
            raise EmulatorError(
                "This phone shares the computer's disk, which must not be filled. "
                "Start it with a storage size (--storage-mb, or storage_bytes)."
            )
        # tmpfs refuses a size below what is in use, which may grow meanwhile. To it, zero means no limit.
        for tries_left in reversed(range(MAX_TRIES)):
            used_bytes = shutil.disk_usage(self._path).used
            size_bytes = max(self._size_bytes, used_bytes) if free_bytes is None else used_bytes + free_bytes
            try:
                return self._mount(max(size_bytes, 1), MS_REMOUNT)
            except EmulatorError:
                if not tries_left:
                    raise

    def release(self) -> None:
        if self._size_bytes is not None:
            self._check(_libc().umount(bytes(self._path)))

    def _mount(self, size_bytes: int, flags: int) -> None:
        options = f"size={size_bytes},nr_inodes=1m".encode()
        self._check(_libc().mount(b"userdata", bytes(self._path), b"tmpfs", ctypes.c_ulong(flags), options))

    def _check(self, result: int) -> None:
        if result != 0:
            raise EmulatorError(
                f"Cannot change the storage at {self._path}: {os.strerror(ctypes.get_errno())}."
            )


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
