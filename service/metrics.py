"""The station's Prometheus metrics. Each series exists, at zero, from the start."""

from collections.abc import Callable, Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from camera.feed import FAULT_CODES as FEED_FAULTS
from camera.feed import Feed
from engines.pipeline import FAULT_CODES as PANEL_FAULTS
from inspection.results import Provenance, Verdict
from service.panels import Panel

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10, 12, 20)


class Metrics:
    def __init__(
        self, feed: Feed | None, budget_s: float, line: Provenance, ready: Callable[[], bool]
    ) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"aoi_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(f"aoi_{name}_seconds", text, buckets=_SECONDS, registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"aoi_{name}", text, labels, registry=registry)

        self._panels = counter("panels", "Panels from the line.", "verdict")
        self._uploads = counter("uploads", "Uploaded images.", "verdict")
        self._faults = counter("panel_faults", "Line panels not fully inspected, by cause.", "code")
        self._tiles = counter("tiles", "Tiles of line panels.")
        self._to_detector = counter("detector_tiles", "Of those, the ones sent to the detector.")
        self._cycle = histogram("cycle", "From a panel's first row to its stored verdict.")
        self._delay = histogram("verdict_delay", "From a panel's last row to its stored verdict.")
        self.store_failures = counter("store_failures", "Verdicts that could not be stored.")
        self.optics_alarms = gauge("optics_alarms", "Places where the optics need cleaning.")
        gauge("budget_seconds", "The time allowed for a cycle.").set(budget_s)
        gauge("ready", "1 if a plate can be judged now.").set_function(ready)
        about = {
            name: str(value).lower() if isinstance(value, bool) else value for name, value in line
        }
        gauge("station_info", "What judges the line's panels.", *about).labels(**about).set(1)
        for verdict in Verdict:
            self._panels.labels(verdict)
            self._uploads.labels(verdict)
        for code in (*PANEL_FAULTS, *FEED_FAULTS, *(feed.source.fault_codes if feed else ())):
            self._faults.labels(code)
        ProcessCollector(registry=registry)
        if feed:
            registry.register(_FeedCollector(feed))

    def count_upload(self, panel: Panel) -> None:
        self._uploads.labels(panel.verdict).inc()

    def count_line_panel(self, panel: Panel, cycle_s: float, delay_s: float) -> None:
        self._panels.labels(panel.verdict).inc()
        self._tiles.inc(panel.coverage.tiles)
        self._to_detector.inc(panel.coverage.tiles_to_detector)
        self._cycle.observe(cycle_s)
        self._delay.observe(delay_s)
        for fault in panel.faults:
            self._faults.labels(fault.code).inc()


class _FeedCollector(Collector):
    def __init__(self, feed: Feed) -> None:
        self._feed = feed

    def collect(self) -> Iterator[Metric]:
        feed = self._feed
        yield GaugeMetricFamily("aoi_ring_fill_ratio", "The ring's unread share.", feed.ring_fill)
        yield CounterMetricFamily("aoi_source_rows", "Rows put into the ring.", feed.rows_written)
        faults = CounterMetricFamily(
            "aoi_source_faults", "Faults of the source, within a panel or not.", labels=["code"]
        )
        with feed.changed:
            counts = dict(feed.faults)
        for code, count in counts.items():
            faults.add_metric([code], count)
        yield faults
