"""The panels that a receiver has not yet confirmed. Storing a panel is what queues it."""

from contextlib import suppress

from sqlalchemy import insert, select, update

from service.store.database import Database, Stored, StoreError
from service.store.tables import deliveries

_BATCH = 100


class Outbox:
    """A new receiver starts with the next panel, not with the station's history."""

    def __init__(self, database: Database, receiver: str) -> None:
        self._database, self._row = database, deliveries.c.receiver == receiver
        with database.writing() as connection:
            last_id = connection.scalar(select(deliveries.c.last_id).where(self._row))
            if last_id is None:
                last_id = database.last_id
                connection.execute(insert(deliveries).values(receiver=receiver, last_id=last_id))
        self.confirmed_id: int = last_id
        self._saved_id = last_id

    @property
    def backlog(self) -> int:
        return max(self._database.last_id - self.confirmed_id, 0)

    def waiting(self) -> list[Stored]:
        """The oldest few."""
        return self._database.after(self.confirmed_id, _BATCH) if self.backlog else []

    def save(self) -> None:
        """Keep `confirmed_id` for the next start. If that fails, some panels are sent again."""
        if self._saved_id != self.confirmed_id:
            with suppress(StoreError):
                with self._database.writing() as connection:
                    mark = update(deliveries).where(self._row).values(last_id=self.confirmed_id)
                    connection.execute(mark)
                self._saved_id = self.confirmed_id
