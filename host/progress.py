"""How long work tells what it is doing. The Python API is silent; the command line draws it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Ignores everything. Subclasses may be called from several threads at once."""

    def note(self, text: str) -> None:
        """Something that the user should be able to read afterwards."""

    @contextmanager
    def task(
        self, text: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        """A piece of work. Yields a function that takes the amount just done."""
        yield lambda amount: None
