from collections.abc import Iterable, Iterator, MutableSet, Set
from itertools import islice
from pathlib import Path
from typing import Any, Self

from . import _native
from ._common import Keys, Saved, StrPath, answers, batch

_PAGE = 1 << 14


class Bitmap(Saved, MutableSet[int]):
    """An exact, compressed set of unsigned 64-bit integers, in ascending order.

    >>> Bitmap([1, 5, 9]) & Bitmap(range(6))
    Bitmap([1, 5])
    """

    _inner: _native.Bitmap
    _NATIVE = _native.Bitmap

    def __init__(self, members: Keys = ()) -> None:
        self._inner = _native.Bitmap()
        self.update(members)

    def add(self, value: int) -> None:
        self._inner.update([value], True)

    def discard(self, value: int) -> None:
        if value in self:
            self._inner.update([value], False)

    def clear(self) -> None:
        self._inner = _native.Bitmap()

    def update(self, *others: Keys) -> None:
        for members in others:
            if isinstance(members, Bitmap):
                self._take(self | members)
            else:
                self._inner.update(batch(members), True)

    def contains(self, members: Keys) -> Any:
        """For each, whether it is a member."""
        return answers(members, self._inner.contains(batch(members)))

    def rank(self, member: int) -> int:
        """The number of members up to and including `member`."""
        return self._inner.rank(member)

    def to_bytes(self, *, portable: bool = False) -> bytes:
        """The native format, or the `portable` one of all Roaring libraries."""
        return self._inner.to_bytes(portable)

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Writes the portable format if `path` ends in `.roaring`, as the command does."""
        _native.write_file(path, self.to_bytes(portable=Path(path).suffix == ".roaring"), force)

    def __contains__(self, value: object) -> bool:
        return self._inner.has(value)

    def __len__(self) -> int:
        return self._inner.count()

    def __iter__(self) -> Iterator[int]:
        first = 0
        while first < 2**64 and (page := memoryview(self._inner.page(first, _PAGE)).cast("Q")):
            yield from page
            first = page[-1] + 1

    def __getitem__(self, rank: int) -> int:
        place = rank + len(self) if rank < 0 else rank
        if place < 0 or (member := self._inner.select(place)) is None:
            raise IndexError("the bitmap has no member of that rank")
        return member

    def _combine(self, operator: str, *others: Iterable[Any]) -> Self:
        inner = self._inner
        for other in others:
            theirs = other if isinstance(other, Bitmap) else Bitmap(other)
            inner = inner.combine(operator, theirs._inner)
        return self._of(inner) if others else self.copy()

    def union(self, *others: Iterable[int]) -> Self:
        return self._combine("|", *others)

    def intersection(self, *others: Iterable[int]) -> Self:
        return self._combine("&", *others)

    def difference(self, *others: Iterable[int]) -> Self:
        return self._combine("-", *others)

    def symmetric_difference(self, other: Iterable[int]) -> Self:
        return self._combine("^", other)

    def issubset(self, other: Iterable[int]) -> bool:
        return self <= Bitmap(other)

    def issuperset(self, other: Iterable[int]) -> bool:
        return self >= Bitmap(other)

    def __and__(self, other: Set[Any]) -> Self:
        return self._combine("&", other)

    def __or__(self, other: Set[Any]) -> Self:
        return self._combine("|", other)

    def __xor__(self, other: Set[Any]) -> Self:
        return self._combine("^", other)

    def __sub__(self, other: Set[Any]) -> Self:
        return self._combine("-", other)

    def _take(self, result: Self) -> Self:
        self._inner = result._inner
        return self

    def __iand__(self, other: Set[Any]) -> Self:
        return self._take(self & other)

    def __ior__(self, other: Set[Any]) -> Self:
        return self._take(self | other)

    def __ixor__(self, other: Set[Any]) -> Self:
        return self._take(self ^ other)

    def __isub__(self, other: Set[Any]) -> Self:
        return self._take(self - other)

    def __le__(self, other: Set[Any]) -> bool:
        if isinstance(other, Bitmap):
            return self._inner.shared_with(other._inner) == len(self)
        return super().__le__(other)

    def __ge__(self, other: Set[Any]) -> bool:
        return other <= self if isinstance(other, Bitmap) else super().__ge__(other)

    def __repr__(self) -> str:
        more = f", ... {len(self):,} in all" if len(self) > 10 else ""
        return f"Bitmap([{', '.join(map(str, islice(self, 10)))}{more}])"
