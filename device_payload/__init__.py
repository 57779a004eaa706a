"""Files that ship for the device: the runner and the lock file of pinned runtimes."""
