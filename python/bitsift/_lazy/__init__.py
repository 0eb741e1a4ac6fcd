"""A table as a Polars LazyFrame. Importing this package imports Polars."""

try:
    import polars.lazyframe.resolver  # noqa: F401
except ImportError as cause:
    raise ImportError("lazy() needs Polars 2.2 or later: pip install -U polars") from cause

from .scan import scan

__all__ = ["scan"]
