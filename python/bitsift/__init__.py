"""SQL on bitmap indexes, exact set jobs, and the structures under them.

>>> import bitsift
>>> flights = bitsift.index("flights.csv", "flights.sift")
>>> flights.count("carrier = ?", ["UA"])
>>> flights.sql("SELECT origin, avg(dep_delay) FROM t GROUP BY origin").to_pandas()
"""

from ._bitmap import Bitmap
from ._common import Notice
from ._database import Database, connect
from ._dbapi import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Cursor,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
    Warning,
    apilevel,
    paramstyle,
    threadsafety,
)
from ._explore import explore
from ._explorer import Explorer
from ._index import Index, index, open
from ._lines import counts, diff, distinct, intersect, largest, lines, smallest, top, union, uniq
from ._native import (
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    __version__,
)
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
    "BINARY",
    "Binary",
    "Bitmap",
    "BloomFilter",
    "CountMin",
    "CountingBloomFilter",
    "CuckooFilter",
    "Cursor",
    "DATETIME",
    "DataError",
    "Database",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "Explorer",
    "FuseFilter",
    "HyperLogLog",
    "Index",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NUMBER",
    "Networks",
    "NotSupportedError",
    "Notice",
    "OperationalError",
    "ProgrammingError",
    "ROWID",
    "Result",
    "STRING",
    "ScalableBloomFilter",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "TopK",
    "Warning",
    "Words",
    "__version__",
    "apilevel",
    "connect",
    "counts",
    "diff",
    "distinct",
    "explore",
    "index",
    "intersect",
    "largest",
    "lines",
    "open",
    "paramstyle",
    "smallest",
    "threadsafety",
    "top",
    "union",
    "uniq",
]
