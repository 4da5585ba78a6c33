import os
from pathlib import Path

import numpy as np
import pytest

from engines.spilling import spilled


@pytest.mark.skipif(not os.access("/var/tmp", os.W_OK), reason="needs /var/tmp")
def test_an_array_waits_on_a_disk_unless_told_where(monkeypatch, tmp_path):
    for tmpdir, folder in (("", Path("/var/tmp").resolve()), (str(tmp_path), tmp_path)):
        monkeypatch.setenv("TMPDIR", tmpdir)
        array = spilled(np.arange(99))
        maps = Path("/proc/self/maps").read_text().splitlines()
        (mapping,) = (line for line in maps if int(line.split("-")[0], 16) == array.ctypes.data)
        assert Path(mapping.split()[5]).parent == folder
        assert array.tolist() == list(range(99))
