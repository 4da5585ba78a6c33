"""The database's tables as they are today. `migrations/` leads every older database here."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import BigInteger, Column, Index, Integer, MetaData, String, Table, Text

QUARTER_US = 15 * 60 * 1_000_000
"""What one tally spans. Every zone's hours start on a quarter."""
MAP_COLUMNS, MAP_ROWS = 24, 32
"""The heat map's cells, over each panel's inspected region."""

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
    Column("record", Text, nullable=False),  # The whole record but its ID and attempt, as JSON.
    Column("attempt", Integer, nullable=False, server_default="1"),
    # A search reads one of these in the order of IDs, and needs no column that it lacks.
    Index("panels_of_part", "part_id", "id", "lot", "origin", "verdict", "started_us"),
    Index("panels_of_lot", "lot", "origin", "verdict", "id", "started_us"),
    Index("panels_of_verdict", "origin", "verdict", "id", "started_us"),
    Index("panels_by_started_us", "started_us"),
    sqlite_autoincrement=True,
)

tickets = Table(  # Panels in flight, each with the record that stands if the station dies.
    "tickets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("record", Text, nullable=False),
    sqlite_autoincrement=True,
)

deliveries = Table(  # The panels after `last_id` are a receiver's outbox.
    "deliveries",
    metadata,
    Column("receiver", String, primary_key=True),
    Column("last_id", Integer, nullable=False),
)

# Rows of the next three are only ever added; triggers refuse anything else.

marks = Table(  # What a reviewer said of one defect. The last one stands.
    "marks",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("panel_id", Integer, nullable=False),
    Column("defect", Integer, nullable=False),
    Column("label", String, nullable=False),
    Column("author", String, nullable=False),
    Column("at_us", BigInteger, nullable=False),
    Index("marks_of_panel", "panel_id"),
)

decisions = Table(  # What a reviewer said of one panel. The last one stands.
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("panel_id", Integer, nullable=False),
    Column("verdict", String, nullable=False),
    Column("reason", String, nullable=False),
    Column("author", String, nullable=False),
    Column("at_us", BigInteger, nullable=False),
    Index("decisions_of_panel", "panel_id"),
)

recipe_versions = Table(  # The last of a name is in force.
    "recipe_versions",
    metadata,
    Column("name", String, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("sha256", String, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("source", String, nullable=False),
    Column("note", String, nullable=False),
    Column("author", String, nullable=False),
    Column("at_us", BigInteger, nullable=False),
)

# `tallies.py` derives the rest from `panels`.

findings = Table(  # How many defects or anomalies of one kind a panel has.
    "findings",
    metadata,
    Column("id", Integer, primary_key=True),  # The panel's, as are the last four columns.
    Column("kind", String, primary_key=True),
    Column("found", Integer, nullable=False),
    Column("lot", String),
    Column("origin", String, nullable=False),
    Column("verdict", String, nullable=False),
    Column("started_us", BigInteger, nullable=False),
    Index("findings_of_kind", "kind", "origin", "verdict", "id", "started_us", "lot"),
    sqlite_with_rowid=False,
)

places = Table(  # How many defects or anomalies of one kind have their centre in one cell.
    "places",
    metadata,
    Column("origin", String, primary_key=True),
    Column("started_us", BigInteger, primary_key=True),
    Column("id", Integer, primary_key=True),
    Column("cell", Integer, primary_key=True),  # row * MAP_COLUMNS + column
    Column("kind", String, primary_key=True),
    Column("found", Integer, nullable=False),
    Column("lot", String),
    Column("recipe", String, nullable=False),
    sqlite_with_rowid=False,
)

unreviewed = Table(  # The review queue. A decision takes its panel out.
    "unreviewed",
    metadata,
    Column("verdict", String, primary_key=True),
    Column("id", Integer, primary_key=True),
    sqlite_with_rowid=False,
)


def _tally(name: str, *columns: Column[int] | Column[str]) -> Table:
    return Table(
        name,
        metadata,
        Column("quarter", Integer, primary_key=True),  # started_us / QUARTER_US
        Column("origin", String, primary_key=True),
        Column("lot", String, primary_key=True),  # Empty for none.
        Column("verdict", String, primary_key=True),
        Column("rescan", Integer, primary_key=True),
        *columns,
        Column("panels", Integer, nullable=False),
        sqlite_with_rowid=False,
    )


panel_tallies = _tally(
    "panel_tallies",
    Column("first_id", Integer, nullable=False),
    Column("last_id", Integer, nullable=False),
)
finding_tallies = _tally(
    "finding_tallies",
    Column("kind", String, primary_key=True),
    Column("found", Integer, nullable=False),
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def microseconds(time: datetime) -> int:
    """A time with no zone is UTC."""
    aware = time if time.tzinfo else time.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1)


def moment(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_us)
