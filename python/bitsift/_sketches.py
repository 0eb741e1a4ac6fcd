"""Filters and sketches. A key is a str, bytes or an int, and `7` is the same key as `"7"`."""

from typing import Any, Self

from . import _native
from ._common import Key, Keys, Saved, answers, batch, text


class _Sketch(Saved):
    _inner: _native.Sketch
    _NATIVE = _native.Sketch
    _KIND: str

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        made = super().from_bytes(data)
        if (kind := made._inner.facts()[0]) != cls._KIND:
            raise _native.Error(f"this is a {kind}, and {cls.__name__} reads a {cls._KIND}")
        return made

    @property
    def error(self) -> float:
        """The error that it promises."""
        return self._inner.facts()[2]

    def __len__(self) -> int:
        return self._inner.facts()[1]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} keys, error {self.error:.3g}>"


class _Adding(_Sketch):
    def add(self, key: Key) -> None:
        self._inner.add(key, 1)

    def update(self, keys: Keys) -> None:
        """Adds many keys: any iterable, a NumPy or Arrow array, or `bitsift.lines(...)`."""
        self._inner.update(batch(keys))


class _Merging(_Adding):
    def __or__(self, other: Self) -> Self:
        """As if it had been given the keys of both, which must have been made alike."""
        if not isinstance(other, type(self)):
            return NotImplemented
        return self._of(self._inner.combine(other._inner, False))


class _Filter(_Sketch):
    def __contains__(self, key: Key) -> bool:
        return self._inner.has(key)

    def contains(self, keys: Keys) -> Any:
        """For each key, whether it may have been added."""
        return answers(keys, self._inner.contains(batch(keys)))


class _Removing(_Adding, _Filter):
    def remove(self, key: Key) -> None:
        """Takes one copy away. Give only added keys: a false positive would cost a real one."""
        if not self._inner.remove(key):
            raise KeyError(key)


class BloomFilter(_Merging, _Filter):
    """Refuses keys that would take it past its `error`. Its `len` is an estimate.

    >>> seen = BloomFilter(1000)
    >>> seen.update(["alice", 7])
    >>> "7" in seen
    True
    """

    _KIND = "bloom"

    def __init__(self, capacity: int, error: float = 0.01, *, blocked: bool = False) -> None:
        self._inner = _native.Sketch("blocked" if blocked else "bloom", capacity, error)

    def __and__(self, other: Self) -> Self:
        if not isinstance(other, BloomFilter):
            return NotImplemented
        return self._of(self._inner.combine(other._inner, True))


class CountingBloomFilter(_Merging, _Removing):
    """A Bloom filter that keys can be removed from, even if they repeat."""

    _KIND = "counting"

    def __init__(self, capacity: int, error: float = 0.01) -> None:
        self._inner = _native.Sketch(self._KIND, capacity, error)


class ScalableBloomFilter(_Adding, _Filter):
    """A Bloom filter that grows without end, and keeps its `error`."""

    _KIND = "scalable"

    def __init__(self, capacity: int = 1024, error: float = 0.01) -> None:
        self._inner = _native.Sketch(self._KIND, capacity, error)


class CuckooFilter(_Removing):
    """A small filter that grows, and that keys can be removed from. It takes 8 copies of a key."""

    _KIND = "cuckoo"

    def __init__(self, capacity: int = 1024, error: float = 0.01) -> None:
        self._inner = _native.Sketch(self._KIND, capacity, error)


class FuseFilter(_Filter):
    """The smallest filter, for keys that never change."""

    _KIND = "fuse"

    def __init__(self, keys: Keys, error: float = 0.01) -> None:
        self._inner = _native.Sketch.fuse(batch(keys), error)


class HyperLogLog(_Merging):
    """Its `len` estimates the number of distinct keys, with the standard `error`."""

    _KIND = "hll"

    def __init__(self, error: float = 0.0082) -> None:
        self._inner = _native.Sketch(self._KIND, 0, error)


class _Counting(_Merging):
    def add(self, key: Key, count: int = 1) -> None:
        self._inner.add(key, count)


class CountMin(_Counting):
    """`counts[key]` is never too low, and too high by at most `error` times `len(counts)`."""

    _KIND = "count-min"
    # Without this, `in` and `for` would ask for the counts of 0, 1, 2 and so on forever.
    __iter__ = None

    def __init__(self, error: float = 0.0001) -> None:
        self._inner = _native.Sketch(self._KIND, 0, error)

    def __getitem__(self, key: Key) -> int:
        return self._inner.estimates([key])[0]

    def estimates(self, keys: Keys) -> list[int]:
        return self._inner.estimates(batch(keys))


class TopK(_Counting):
    """The `k` most frequent keys, in fixed memory."""

    _KIND = "top-k"

    def __init__(self, k: int = 10, error: float = 0.0001) -> None:
        self._inner = _native.Sketch(self._KIND, k, error)

    def leaders(self) -> list[tuple[str, int, int]]:
        """Each key with the least and the most that its count can be, most frequent first."""
        return [(text(key), least, most) for key, least, most in self._inner.leaders()]
