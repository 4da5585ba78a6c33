"""Running counts and the review queue, so that no report has to read every panel."""

from sqlalchemy import Connection, func, select, text

from service.store.tables import MAP_COLUMNS, MAP_ROWS, QUARTER_US, panel_tallies

OK_SAMPLE = 50
"""One OK panel in this many is queued for review."""


def _cell(axis: int, count: int) -> str:
    """The column or the row in which a finding has its centre."""
    twice = " + ".join(f"json_extract(one.value, '$.box_xyxy[{i}]')" for i in (axis, axis + 2))
    first, end = (f"json_extract(region, '$[{i}]')" for i in (axis, axis + 2))
    cell = f"({twice} - 2 * {first}) * {count} / max(2 * ({end} - {first}), 1)"
    return f"max(0, min({count - 1}, {cell}))"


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
    text(  # Materialized, or a filthy plate's record would be searched again for each defect.
        f"""WITH marked AS MATERIALIZED (
            SELECT id, json_extract(record, '$.coverage.region_xyxy') AS region,
                json_extract(record, '$.provenance.recipe') AS recipe, origin, started_us, lot
            FROM panels WHERE attempt = 1 AND id IN (SELECT id FROM findings WHERE id > :after)
        )
        INSERT INTO places (origin, started_us, id, cell, kind, found, lot, recipe)
        SELECT m.origin, m.started_us, m.id,
            {_cell(1, MAP_ROWS)} * {MAP_COLUMNS} + {_cell(0, MAP_COLUMNS)},
            json_extract(one.value, '$.kind'), count(*), m.lot, recipe
        FROM marked AS m CROSS JOIN panels AS p ON p.id = m.id,
            json_each(json_extract(p.record, '$.defects', '$.anomalies')) AS list,
            json_each(list.value) AS one
        WHERE region IS NOT NULL GROUP BY 3, 4, 5"""
    ),
    text(  # IDs are scattered by the golden ratio: every 50th would always be one mould's cavity.
        f"""INSERT INTO unreviewed (verdict, id) SELECT verdict, id FROM panels NOT INDEXED
        WHERE id > :after AND origin IN ('line', 'upload') AND (verdict IN ('NG', 'REVIEW')
            OR verdict = 'OK' AND id * 40503 % 65536 < 65536 / {OK_SAMPLE})"""
    ),
)


def tally(connection: Connection, after_id: int) -> None:
    """Count in the panels after `after_id`. SQLite does the work, and holds no GIL meanwhile."""
    for step in _STEPS:
        connection.execute(step, {"after": after_id})


def catch_up(connection: Connection) -> None:
    """Count in whatever is not yet counted: after a migration, every panel."""
    tally(connection, connection.scalar(select(func.max(panel_tallies.c.last_id))) or 0)
