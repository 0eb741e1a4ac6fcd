"""Indexes and line jobs on a dask.distributed cluster whose workers share a file system.

Each function takes a `client`. With none it uses the current one, or starts a local cluster.
"""

from ._lines import distinct, intersect, sketch, top, uniq
from ._query import count, sql
from ._table import index

__all__ = ["count", "distinct", "index", "intersect", "sketch", "sql", "top", "uniq"]
