"""SQL on bitmap indexes, exact set jobs, and the structures under them.

>>> import bitsift
>>> flights = bitsift.index("flights.csv", "flights.sift")
>>> flights.count("carrier = ?", ["UA"])
>>> flights.sql("SELECT origin, avg(dep_delay) FROM t GROUP BY origin").to_pandas()
"""

from ._bitmap import Bitmap
from ._common import Notice
from ._database import Database, connect
from ._index import Index, index, open
from ._lines import counts, diff, distinct, intersect, largest, lines, smallest, top, union, uniq
from ._native import Error, __version__
from ._result import Result
from ._sketches import (
    BloomFilter,
    CountingBloomFilter,
    CountMin,
    CuckooFilter,
    FuseFilter,
    HyperLogLog,
    ScalableBloomFilter,
    TopK,
)
from ._trees import Networks, Words

__all__ = [
    "Bitmap",
    "BloomFilter",
    "CountMin",
    "CountingBloomFilter",
    "CuckooFilter",
    "Database",
    "Error",
    "FuseFilter",
    "HyperLogLog",
    "Index",
    "Networks",
    "Notice",
    "Result",
    "ScalableBloomFilter",
    "TopK",
    "Words",
    "__version__",
    "connect",
    "counts",
    "diff",
    "distinct",
    "index",
    "intersect",
    "largest",
    "lines",
    "open",
    "smallest",
    "top",
    "union",
    "uniq",
]
