"""Running counts by the quarter of an hour, so that no report has to read every panel."""

from sqlalchemy import Connection, func, select, text

from service.store.tables import QUARTER_US, panel_tallies

_KEY = f"p.started_us / {QUARTER_US}, p.origin, coalesce(p.lot, ''), p.verdict, p.attempt > 1"
_STEPS = (
    text(
        """INSERT INTO findings (id, kind, found, lot, origin, verdict, started_us)
        SELECT p.id, json_extract(one.value, '$.kind'), count(*), lot, origin, verdict, started_us
        FROM panels AS p NOT INDEXED,
            json_each(json_extract(p.record, '$.defects', '$.anomalies')) AS list,
            json_each(list.value) AS one
        WHERE p.id > :after GROUP BY 1, 2"""
    ),
    text(
        f"""INSERT INTO panel_tallies
            (quarter, origin, lot, verdict, rescan, panels, first_id, last_id)
        SELECT {_KEY}, count(*), min(id), max(id) FROM panels AS p NOT INDEXED
        WHERE id > :after GROUP BY 1, 2, 3, 4, 5
        ON CONFLICT DO UPDATE SET panels = panels + excluded.panels, last_id = excluded.last_id"""
    ),
    text(
        f"""INSERT INTO finding_tallies (quarter, origin, lot, verdict, rescan, kind, panels, found)
        SELECT {_KEY}, kind, count(*), sum(found)
        FROM findings AS f CROSS JOIN panels AS p ON p.id = f.id
        WHERE f.id > :after GROUP BY 1, 2, 3, 4, 5, 6
        ON CONFLICT DO UPDATE
        SET panels = panels + excluded.panels, found = found + excluded.found"""
    ),
)


def tally(connection: Connection, after_id: int) -> None:
    """Count in the panels after `after_id`. SQLite does the work, and holds no GIL meanwhile."""
    for step in _STEPS:
        connection.execute(step, {"after": after_id})


def catch_up(connection: Connection) -> None:
    """Count in whatever is not yet counted: after a migration, every panel."""
    tally(connection, connection.scalar(select(func.max(panel_tallies.c.last_id))) or 0)
