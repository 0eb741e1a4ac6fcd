"""The events in a PostgreSQL cluster, loaded once under target/, with an index for each query."""

import shutil
from pathlib import Path

from serve_processes import Postgres

COLUMNS = """user_id bigint, country text, device text, status text, age bigint,
    amount float8, ts timestamp, url text"""
# Every query of the dashboard can be answered from one of these alone, without the table.
INDEXES = [
    "(country, device, status)",
    "(device, status, country)",
    "(age)",
    "(country, amount)",
    "(country, device, user_id) INCLUDE (amount)",
    "(url)",
    "(country, ts)",
]
SETTINGS: dict[str, str | int] = {
    "shared_buffers": "4GB",
    "effective_cache_size": "12GB",
    "work_mem": "64MB",
    "maintenance_work_mem": "1GB",
    "random_page_cost": "1.1",
    "jit": "off",
    "autovacuum": "off",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "fsync": "off",
}


def start(csv: Path) -> Postgres:
    folder = csv.resolve().with_name("postgres")
    if not (folder / "loaded").exists():
        shutil.rmtree(folder, ignore_errors=True)
        with Postgres(folder, **SETTINGS) as postgres:
            load(postgres, csv)
        (folder / "loaded").touch()
    return Postgres(folder, **SETTINGS)


def load(postgres: Postgres, csv: Path) -> None:
    with postgres.connect() as connection:
        with connection.transaction(), open(csv, "rb") as file:
            connection.execute(f"CREATE TABLE t ({COLUMNS})")
            with connection.cursor().copy("COPY t FROM STDIN (FORMAT csv, HEADER, FREEZE)") as copy:
                while chunk := file.read(1 << 20):
                    copy.write(chunk)
        for index in INDEXES:
            connection.execute(f"CREATE INDEX ON t {index}")
        connection.execute("VACUUM ANALYZE t")
