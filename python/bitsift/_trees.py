"""Words and networks."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from ipaddress import IPv4Address, IPv6Address
from typing import Any, Self

from . import _native
from ._common import Key, Keys, Saved, answers, batch, text

Address = str | IPv4Address | IPv6Address


class Words(Saved, MutableMapping[str, float]):
    """Words and their weights, for autocomplete and spelling.

    >>> Words({"tea": 5, "teal": 9}).complete("tia", fuzzy=1)
    ['teal', 'tea']
    """

    _inner: _native.Words
    _NATIVE = _native.Words

    def __init__(self, words: Mapping[str, float] | Keys = ()) -> None:
        """Takes weights by word, or words that each weigh 1 as often as they come."""
        self._inner = _native.Words()
        if isinstance(words, Mapping):
            self.update(words)
        else:
            self._inner.update(batch(words))

    def add(self, word: str, weight: float = 1) -> None:
        """Adds to the word's weight."""
        self._inner.add(word, weight)

    def complete(
        self, prefix: Key, k: int = 10, *, fuzzy: int | None = None, whole_word: bool = False
    ) -> list[str]:
        """Fewest edits first, then the heaviest. `fuzzy` defaults to 0, or 2 for a whole word."""
        edits = 2 * whole_word if fuzzy is None else fuzzy
        return list(map(text, self._inner.complete(prefix, k, edits, whole_word)))

    def __getitem__(self, word: str) -> float:
        if (weight := self._inner.get(word)) is None:
            raise KeyError(word)
        return weight

    def __setitem__(self, word: str, weight: float) -> None:
        self._inner.set(word, float(weight))

    def __delitem__(self, word: str) -> None:
        if word not in self:
            raise KeyError(word)
        self._inner.set(word, None)

    def __iter__(self) -> Iterator[str]:
        return map(text, self._inner.all())

    def __len__(self) -> int:
        return self._inner.count()

    def __repr__(self) -> str:
        return f"<Words: {len(self):,}>"


class Networks(Saved):
    """IPv4 and IPv6 networks with labels. It never changes; `|` makes a new one.

    >>> Networks({"10.0.0.0/8": "private", "10.1.0.0-10.1.3.255": "office"}).lookup("10.1.2.3")
    'office'
    """

    _inner: _native.Networks
    _NATIVE = _native.Networks

    def __init__(self, networks: Mapping[Any, str] | Iterable[object] = ()) -> None:
        """Takes addresses, CIDRs and ranges, or a label for each."""
        labels = networks if isinstance(networks, Mapping) else dict.fromkeys(networks, "")
        self._inner = _native.Networks([(str(it), label) for it, label in labels.items()])

    def lookup(self, address: Address) -> str | None:
        """The label of the longest network that holds `address`, or else that network."""
        return self._inner.lookup([str(address)])[0]

    def lookup_all(self, addresses: Keys) -> list[str | None]:
        return self._inner.lookup(batch(addresses))

    def contains(self, addresses: Keys) -> Any:
        return answers(addresses, bytes(it is not None for it in self.lookup_all(addresses)))

    def items(self) -> list[tuple[str, str]]:
        """Each network and its label."""
        return self._inner.all()

    def __contains__(self, address: Address) -> bool:
        return self.lookup(address) is not None

    def __iter__(self) -> Iterator[str]:
        return (network for network, _ in self.items())

    def __or__(self, other: Self) -> Self:
        return type(self)(dict(self.items() + other.items()))

    def __len__(self) -> int:
        return self._inner.count()

    def __repr__(self) -> str:
        return f"<Networks: {len(self):,}>"
