"""Runs a feed for a test. Waits are long, because they only end a test that has already failed."""

from contextlib import contextmanager

from camera.feed import Feed

PATIENCE_S = 120


@contextmanager
def running(source, ring_rows=8192, budget_s=PATIENCE_S):
    feed = Feed(source, ring_rows, budget_s)
    feed.start()
    try:
        yield feed
    finally:
        feed.stop()


def wait_until(feed, condition):
    with feed.changed:
        assert feed.changed.wait_for(condition, PATIENCE_S), feed.problem


def wait_until_ready(feed):
    wait_until(feed, lambda: feed.problem is None)
