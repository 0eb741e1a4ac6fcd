"""TPC-H's lineitem table, and the queries on it alone with their validation parameters."""

import subprocess
import sys
from pathlib import Path

Q1 = """select l_returnflag, l_linestatus, sum(l_quantity) as sum_qty,
    sum(l_extendedprice) as sum_base_price,
    sum(l_extendedprice * (1 - l_discount)) as sum_disc_price,
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as sum_charge,
    avg(l_quantity) as avg_qty, avg(l_extendedprice) as avg_price, avg(l_discount) as avg_disc,
    count(*) as count_order
from lineitem
where l_shipdate <= date '1998-12-01' - interval '90' day
group by l_returnflag, l_linestatus
order by l_returnflag, l_linestatus"""

Q6 = """select sum(l_extendedprice * l_discount) as revenue
from lineitem
where l_shipdate >= date '1994-01-01'
    and l_shipdate < date '1994-01-01' + interval '1' year
    and l_discount between .06 - 0.01 and .06 + 0.01
    and l_quantity < 24"""

FILTERS = {
    "Q12": """l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate
        and l_shipdate < l_commitdate and l_receiptdate >= date '1994-01-01'
        and l_receiptdate < date '1994-01-01' + interval '1' year""",
    "Q14": """l_shipdate >= date '1995-09-01'
        and l_shipdate < date '1995-09-01' + interval '1' month""",
    "Q19": """l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON'
        and (l_quantity between 1 and 11 or l_quantity between 10 and 20
            or l_quantity between 20 and 30)""",
}


def lineitem(scale: float, folder: Path) -> Path:
    file = folder / "lineitem.parquet"
    if not file.exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        options = [f"--scale-factor={scale}", "--tables=lineitem", f"--output-dir={folder}"]
        subprocess.run([generator, "parquet", *options], check=True, capture_output=True)
    return file
