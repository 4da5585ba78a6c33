"""The second format: attempts, tickets, outbox, tallies, reviews, recipes. No record changes."""

import logging

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    if count := op.get_bind().scalar(sa.text("SELECT max(id) FROM panels")):
        logging.getLogger("service.store").info("upgrading %d records to database format 2", count)
    for name in ("part_id", "lot", "verdict"):
        op.drop_index(f"panels_by_{name}")
    for name, columns in {
        "part": "part_id id lot origin verdict started_us",
        "lot": "lot origin verdict id started_us",
        "verdict": "origin verdict id started_us",
    }.items():
        op.create_index(f"panels_of_{name}", "panels", columns.split())
    op.add_column("panels", sa.Column("attempt", sa.Integer, nullable=False, server_default="1"))
    op.execute(
        """UPDATE panels SET attempt = passes.number FROM (
            SELECT id, row_number() OVER (PARTITION BY part_id, lot, origin ORDER BY id) AS number
            FROM panels WHERE part_id != ''
        ) AS passes WHERE passes.number > 1 AND panels.id = passes.id"""
    )
    op.create_table(
        "tickets",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deliveries", sa.Column("receiver", sa.String, primary_key=True), _number("last_id")
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.String, primary_key=True),
        _number("found"),
        sa.Column("lot", sa.String),
        *(sa.Column(name, sa.String, nullable=False) for name in ("origin", "verdict")),
        sa.Column("started_us", sa.BigInteger, nullable=False),
        sa.Index("findings_of_kind", "kind", "origin", "verdict", "id", "started_us", "lot"),
        sqlite_with_rowid=False,
    )
    _create_tally("panel_tallies", _number("first_id"), _number("last_id"))
    _create_tally(
        "finding_tallies", sa.Column("kind", sa.String, primary_key=True), _number("found")
    )
    op.create_table(
        "places",
        sa.Column("origin", sa.String, primary_key=True),
        sa.Column("started_us", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.Integer, primary_key=True) for name in ("id", "cell")),
        sa.Column("kind", sa.String, primary_key=True),
        _number("found"),
        sa.Column("lot", sa.String),
        _word("recipe"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "unreviewed",
        sa.Column("verdict", sa.String, primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True),
        sqlite_with_rowid=False,
    )
    _create_reviews("marks", _number("defect"), _word("label"))
    _create_reviews("decisions", _word("verdict"), _word("reason"))
    _create_journal(
        "recipe_versions",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        _word("sha256"),
        sa.Column("recipe", sa.Text, nullable=False),
        _word("source"),
        _word("note"),
    )


def _create_reviews(name: str, *columns: sa.Column[int] | sa.Column[str]) -> None:
    key = sa.Column("id", sa.Integer, primary_key=True)
    _create_journal(name, key, _number("panel_id"), *columns)
    op.create_index(f"{name}_of_panel", name, ["panel_id"])


def _create_journal(name: str, *columns: sa.Column[int] | sa.Column[str]) -> None:
    """A table of signed rows that can never be changed."""
    at_us = sa.Column("at_us", sa.BigInteger, nullable=False)
    op.create_table(name, *columns, _word("author"), at_us)
    for change in ("update", "delete"):
        op.execute(
            f"""CREATE TRIGGER {name}_no_{change} BEFORE {change} ON {name}
            BEGIN SELECT RAISE(ABORT, 'rows of {name} are only ever added'); END"""
        )


def _word(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.String, nullable=False)


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False)


def _create_tally(name: str, *columns: sa.Column[int] | sa.Column[str]) -> None:
    op.create_table(
        name,
        sa.Column("quarter", sa.Integer, primary_key=True),
        *(sa.Column(key, sa.String, primary_key=True) for key in ("origin", "lot", "verdict")),
        sa.Column("rescan", sa.Integer, primary_key=True),
        *columns,
        _number("panels"),
        sqlite_with_rowid=False,
    )
