"""A result as a pandas frame, with no whole number rounded."""

from importlib import import_module
from typing import Any


def to_pandas(table: Any, coerce_float: bool) -> Any:
    pandas, pyarrow = import_module("pandas"), import_module("pyarrow")
    # PyArrow would make floats of the integers beside a NULL.
    nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.uint64(): pandas.UInt64Dtype()}

    def series(column: Any) -> Any:
        if pyarrow.types.is_decimal(column.type) and column.type.scale == 0:
            try:
                column = column.cast(pyarrow.int64())
            except pyarrow.ArrowInvalid:
                wholes = [it if it is None else int(it) for it in column.to_pylist()]
                return pandas.Series(wholes, dtype=object)
        elif pyarrow.types.is_decimal(column.type) and coerce_float:
            # A cast straight to floats does not always give the nearest one.
            column = column.cast(pyarrow.string()).cast(pyarrow.float64())
        elif pyarrow.types.is_list(column.type):
            return column.to_pandas(integer_object_nulls=True)
        return column.to_pandas(types_mapper=nullable.get if column.null_count else None)

    columns = dict(zip(table.column_names, map(series, table.columns), strict=True))
    return pandas.DataFrame(columns, copy=False)
