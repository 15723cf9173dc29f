"""Has the path and the shape of PyTorch's DataLoader, for interpreters that have no PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterable


class DataLoader:
    """Calls start to begin an epoch, and then one of fetches for each batch."""

    def __init__(self, start: Callable[[], None], fetches: Iterable[Callable[[], None]]) -> None:
        self.start, self.fetches = start, fetches

    def __iter__(self) -> _Iterator:
        self.start()
        return _Iterator(self)


class _Iterator:
    def __init__(self, loader: DataLoader) -> None:
        self._fetches = iter(loader.fetches)

    def __next__(self) -> None:
        next(self._fetches)()
