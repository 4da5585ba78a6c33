"""A source that does as each trigger's part ID says. Kept apart so that it starts fast."""

import os
import time

from tests.camera.recording import block, numbered


class Puppet:
    """Each panel is the 10 rows that are numbered from its part ID on, unless that names a fate."""

    columns, simulated, fault_codes = 4, True, ("gave_up",)

    def run(self, writer):
        self._writer, self._fate = writer, None
        writer.report(None)
        while self._fate in (None, "dawdle"):
            writer.answer_triggers(self._scan)
            time.sleep(0.005)
        if self._fate == "crash":
            os._exit(7)
        if self._fate == "raise":
            raise KeyError("a bug")
        if self._fate == "hang":
            writer.promise(0.1)
            time.sleep(600)
        if self._fate == "give up":
            writer.report("gave up")
            writer.fail("gave_up", "gave up")

    def _scan(self, order):
        if order == "refuse":
            return "not now"
        self._writer.begin(10, order)
        self._fate = None if order.isdigit() else order
        rows = numbered(0, 4) if self._fate else numbered(int(order), int(order) + 10)
        self._writer.write(*block(rows))
        return None
