"""A Spark DataFrame's columns, as the polars engine would find and compare them."""

from collections import Counter
from collections.abc import Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StringType, StructField, StructType

from cmsql.errors import CmsqlError
from cmsql.sources.in_memory import TWO_COLUMNS

VECTOR = "VectorUDT"


def columns_of(table: DataFrame, read: Collection[str]) -> tuple[DataFrame, dict[str, Column]]:
    """The table under names of ours, and by the user's names its columns and the fields `read`."""
    for name, times in Counter(table.columns).items():
        if times > 1 and name in read:
            raise CmsqlError(TWO_COLUMNS, name=name)
    # Spark ignores case in names and parses their dots, so columns go by their places.
    rows = table.toDF(*(f"c{place}" for place in range(len(table.columns))))
    found = {
        name: (F.col(field.name), field.dataType)
        for name, field in zip(table.columns, rows.schema, strict=True)
    }
    for name in set(read) - found.keys():
        root, *path = name.split(".")
        value, dtype = found.get(root, (F.lit(None), DataType()))
        for step in path:
            if not (isinstance(dtype, StructType) and step in dtype.names):
                break
            value, dtype = value.getField(step), dtype[step].dataType
        else:
            found |= {name: (value, dtype)} if path else {}
    return rows, {
        name: _plain(*typed) if name in read else typed[0] for name, typed in found.items()
    }


def _plain(value: Column, dtype: DataType) -> Column:
    if type(dtype).__name__ == VECTOR:
        from pyspark.ml.functions import vector_to_array

        return F.when(value.isNotNull(), vector_to_array(value))
    return value if (plain := _uncollated(dtype)) == dtype else value.cast(plain)


def _uncollated(dtype: DataType) -> DataType:
    """Without its collation, text is grouped by its bytes."""
    if isinstance(dtype, ArrayType):
        return ArrayType(_uncollated(dtype.elementType), dtype.containsNull)
    if isinstance(dtype, StructType):
        return StructType([StructField(f.name, _uncollated(f.dataType), f.nullable) for f in dtype])
    return StringType() if isinstance(dtype, StringType) else dtype
