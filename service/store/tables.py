"""The database's tables as they are today. `migrations/` leads every older database here."""

from sqlalchemy import BigInteger, Column, Index, Integer, MetaData, String, Table, Text

metadata = MetaData()

panels = Table(
    "panels",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("part_id", String),
    Column("lot", String),
    Column("origin", String, nullable=False),
    Column("verdict", String, nullable=False),
    Column("started_us", BigInteger, nullable=False),  # Microseconds since 1970, UTC.
    Column("record", Text, nullable=False),  # The whole record but its ID, as JSON.
    *(Index(f"panels_by_{name}", name) for name in ("part_id", "lot", "verdict", "started_us")),
    sqlite_autoincrement=True,
)
