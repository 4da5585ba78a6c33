"""The station's Prometheus metrics. Each series exists from the start, and names its station."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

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
from camera.feed import Feed, LivePanel
from engines.faults import FAULT_CODES as PANEL_FAULTS
from engines.pipeline import Inspection
from engines.stopwatch import STAGES
from inspection.recipes import Recipe
from inspection.results import Provenance, Verdict
from service.panels import Panel
from service.proof.drift import ALARM_AT
from service.proof.prover import Prover
from service.proof.report import state_of
from service.store.evidence import Evidence
from service.trends import WINDOW_PANELS, Trends

if TYPE_CHECKING:
    from service.mqtt import Publisher

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10, 12, 20)
_STAGE_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, *_SECONDS)
_WHITE = 255


class Metrics:
    """Any thread may count or collect. `registry` is what `/metrics` gives."""

    def __init__(
        self,
        feed: Feed | None,
        budget_s: float,
        line: Provenance,
        ready: Callable[[], bool],
        name: str,
        fault_codes: tuple[str, ...],
    ) -> None:
        """`fault_codes` are those that the station itself can give a panel."""
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._own = CollectorRegistry()
        self.registry = CollectorRegistry()
        self.registry.register(_OfStation(self._own, name))
        self.line = line
        """What judges the line's panels. Set it when the recipe changes."""
        self.trends = trends = Trends()
        counter, gauge, histogram = self._counter, self._gauge, self._histogram

        self._panels = counter("panels", "Panels from the line.", "verdict")
        self._uploads = counter("uploads", "Uploaded images.", "verdict")
        self._faults = counter("panel_faults", "Line panels not fully inspected, by cause.", "code")
        self._tiles = counter("tiles", "Tiles of line panels.")
        self._to_detector = counter("detector_tiles", "Of those, the ones sent to the detector.")
        self._lost_rows = counter("lost_rows", "Rows of begun frames that never reached the ring.")
        self._over_budget = counter("late_panels", "Line panels stored after the budget ran out.")
        self.store_failures = counter("store_failures", "Verdicts that could not be stored.")
        self.missed_triggers = counter("missed_triggers", "Triggers that could not be followed.")
        self.overruns = counter("result_overruns", "Triggers before the last result was taken.")

        self._budget_s = budget_s
        # With edges at the budget and at AoiCycleNearBudget's share of it, that alert is exact.
        edges_s = sorted({*_SECONDS, round(0.8 * budget_s, 6), budget_s})
        self._cycle = histogram(
            "cycle", "From a panel's first row to its stored verdict.", buckets=edges_s
        )
        self._delay = histogram("verdict_delay", "From a panel's last row to its stored verdict.")
        self._stages = histogram(
            "stage", "A line panel's time in each stage.", "stage", buckets=_STAGE_SECONDS
        )

        self.optics_alarms = gauge("optics_alarms", "Places where the optics need cleaning.")
        self._light = gauge("light_level_ratio", "The last plate's median level; 1 is white.")
        self._sharpness = gauge("sharpness_ratio", "Of the last plate's most blurred zone.")
        self._light.set(math.nan)
        self._sharpness.set(math.nan)
        self._watch("budget_seconds", "The time allowed for a cycle.", lambda: budget_s)
        self._watch("ready", "1 if a plate can be judged now.", ready)
        self._watch(
            "consecutive_ng_panels", "NGs since the last OK.", lambda: trends.consecutive_ng
        )
        self._watch(
            "consecutive_error_panels", "ERRORs in a row.", lambda: trends.consecutive_errors
        )
        self._watch(
            "repeated_defect_panels",
            f"The most plates, of the last {WINDOW_PANELS}, that have a defect at one place.",
            lambda: trends.repeat.panels,
        )
        place = gauge("repeated_defect_position_ratio", "That place on the plate.", "axis")
        place.labels("across").set_function(lambda: trends.repeat.across)
        place.labels("along").set_function(lambda: trends.repeat.along)

        for verdict in Verdict:
            self._panels.labels(verdict)
            self._uploads.labels(verdict)
        for stage in STAGES:
            self._stages.labels(stage)
        source_faults = feed.source.fault_codes if feed else ()
        for code in (*PANEL_FAULTS, *FEED_FAULTS, *source_faults, *fault_codes):
            self._faults.labels(code)
        ProcessCollector(registry=self._own)
        self._own.register(_Collected(self._about_the_line))
        if feed:
            self._own.register(_Collected(lambda: _about_the_feed(feed)))

    def watch_evidence(self, evidence: Evidence) -> None:
        """Call once."""
        self._watch("evidence_bytes", "Pictures on disk.", lambda: evidence.used_bytes)
        self._watch(
            "disk_time_left_seconds",
            "Until deleting the pictures of OK panels is no longer enough.",
            lambda: evidence.seconds_left,
        )
        dropped = partial(CounterMetricFamily, "aoi_evidence_dropped", "Panels left unpictured.")
        self._own.register(_Collected(lambda: [dropped(evidence.dropped)]))

    def watch_proof(self, prover: Prover, recipe: Callable[[], Recipe]) -> None:
        """Call once. `recipe` gives the line's."""
        self._own.register(_Collected(lambda: _about_the_proof(prover, recipe())))

    def watch_mqtt(self, publisher: "Publisher") -> None:
        """Call once, and only if there is a broker."""
        self._watch("mqtt_connected", "1 while the broker answers.", lambda: publisher.connected)
        self._watch("mqtt_backlog_results", "Not yet confirmed by it.", lambda: publisher.backlog)

    def watch_plc(self, connected: Callable[[], bool]) -> None:
        """Call once, and only if there is a PLC link."""
        self._watch("plc_connected", "1 while the PLC's heartbeat arrives.", connected)

    def count_upload(self, panel: Panel) -> None:
        self._uploads.labels(panel.verdict).inc()

    def count_verdict(self, panel: Panel) -> None:
        """Call for each stored panel of the line, scanned or not."""
        self.trends.observe(panel)
        self._panels.labels(panel.verdict).inc()
        self._tiles.inc(panel.coverage.tiles)
        self._to_detector.inc(panel.coverage.tiles_to_detector)
        for code in {fault.code for fault in panel.faults}:
            self._faults.labels(code).inc()

    def measure_scan(self, rows: LivePanel, inspection: Inspection, stored_s: float) -> None:
        """`stored_s` is when its verdict was on disk, on the clock of time.monotonic()."""
        self._cycle.observe(stored_s - rows.first_row_s)
        self._delay.observe(stored_s - rows.last_row_s)
        self._over_budget.inc(stored_s - rows.first_row_s > self._budget_s)
        self._lost_rows.inc(rows.height - rows.arrived if rows.fault else 0)
        for stage, seconds in inspection.stage_s.items():
            self._stages.labels(stage).observe(seconds)
        # A dead lamp gives nothing to measure, and must not show as the last good level.
        level, sharpness = inspection.light_level, inspection.sharpness
        self._light.set(math.nan if level is None else level / _WHITE)
        self._sharpness.set(math.nan if sharpness is None else sharpness)

    def _about_the_line(self) -> Iterator[Metric]:
        info = GaugeMetricFamily("aoi_station_info", "What judges the line's panels.")
        labels = {key: str(v).lower() if isinstance(v, bool) else v for key, v in self.line}
        info.add_sample(info.name, labels, 1)
        yield info

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"aoi_{name}", text, labels, registry=self._own)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"aoi_{name}", text, labels, registry=self._own)

    def _watch(self, name: str, text: str, read: Callable[[], float]) -> None:
        self._gauge(name, text).set_function(read)

    def _histogram(
        self, name: str, text: str, *labels: str, buckets: Sequence[float] = _SECONDS
    ) -> Histogram:
        return Histogram(f"aoi_{name}_seconds", text, labels, buckets=buckets, registry=self._own)


def _about_the_feed(feed: Feed) -> Iterator[Metric]:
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


def _about_the_proof(prover: Prover, recipe: Recipe) -> Iterator[Metric]:
    proof = prover.sensitivity
    watch, latest = proof.watch_of(recipe), proof.latest
    state = state_of(proof, watch)
    for name, text, count in (
        ("probes", "Defects painted into copies of live tiles.", proof.painted),
        ("probes_found", "Of those, the ones that were found.", proof.found),
        ("audited_tiles", "Tiles that the screen cleared and the detector saw.", proof.audited),
    ):
        yield CounterMetricFamily(f"aoi_{name}", text, count)
    for name, text, value in (
        ("probes_watching", "1 if probes can show a drop.", state in ("watching", "dropped")),
        ("sensitivity_evidence_ratio", "Of a drop; 1 raises the alarm.", watch.score / ALARM_AT),
        ("sensitivity_dropped", "1 while the alarm stands.", state == "dropped"),
        ("blur_pixels", "Beyond the usual, as a sigma.", latest.blur_px if latest else math.nan),
        ("screen_missed", "1 while a miss by the screen stands.", proof.miss is not None),
        ("failed_golden_plates", "Whose last check failed.", len(prover.golden.failed)),
    ):
        yield GaugeMetricFamily(f"aoi_{name}", text, value)


class _Collected(Collector):
    """Metrics that are read afresh at each scrape."""

    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read

    def collect(self) -> Iterable[Metric]:
        return self._read()


class _OfStation(Collector):
    """Puts the station's name on every sample, so that none can be exported without it."""

    def __init__(self, metrics: Collector, name: str) -> None:
        self._metrics, self._label = metrics, {"station": name}

    def collect(self) -> Iterator[Metric]:
        for family in self._metrics.collect():
            family.samples = [s._replace(labels=s.labels | self._label) for s in family.samples]
            yield family
