import threading

import pytest

from engines.workers import Workers, in_order


def test_a_lower_rank_goes_first_and_one_rank_keeps_its_order():
    workers, gate, order = Workers(1), threading.Event(), []
    workers.submit(0, gate.wait)
    for rank, name in [(3, "upload"), (1, "first"), (1, "second"), (0, "outline")]:
        workers.submit(rank, lambda name=name: order.append(name))
    assert workers.submit(1, lambda: order.append("cancelled")).cancel()
    failing = workers.submit(9, lambda: 1 / 0)
    gate.set()
    workers.close()
    assert order == ["outline", "first", "second", "upload"]
    with pytest.raises(ZeroDivisionError):
        failing.result()


def test_results_keep_the_order_of_their_items():
    assert list(in_order(lambda n: -n, range(9), 3, lambda n: n % 4 > 0)) == list(range(0, -9, -1))
