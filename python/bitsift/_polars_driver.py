"""Lets `polars.read_database` take a cursor's result as Arrow."""

import sys
from functools import cache
from importlib.util import find_spec


def offer_arrow_to_polars() -> None:
    """Polars does so only for the packages in a table of its own, and has no call that adds one.
    Where that table is not as we know it, Polars fetches rows."""
    registry = sys.modules.get("polars.io.database._arrow_registry")
    drivers = getattr(registry, "ARROW_DRIVER_REGISTRY", {})
    if (
        "bitsift" not in drivers
        and isinstance(like := drivers.get("duckdb"), list)
        and _has_arrow()
    ):
        own = {"fetch_all": "to_arrow_table", "fetch_batches": "to_arrow_reader"}
        drivers["bitsift"] = [like[0] | own | {"minimum_version": None}]


@cache
def _has_arrow() -> bool:
    return find_spec("pyarrow") is not None
