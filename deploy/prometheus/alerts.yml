# docs/runbook.md has an entry for each alert, and alerts_test.yml a test.
# critical: the line is stopped or is making scrap. warning: act within the shift.

groups:
  - name: aoi-station
    rules:
      - alert: AoiStationDown
        expr: up{job=~"linescan-aoi.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The station at {{ $labels.instance }} does not give its metrics."
          runbook: docs/runbook.md#aoistationdown

      - alert: AoiNotReady
        expr: aoi_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} cannot judge a plate."
          runbook: docs/runbook.md#aoinotready

      - alert: AoiRestarting
        expr: changes(process_start_time_seconds{job=~"linescan-aoi.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has started {{ $value }} times in 30 minutes."
          runbook: docs/runbook.md#aoirestarting

      - alert: AoiSimulatedCamera
        expr: max by (station) (aoi_station_info{simulated_camera="true"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} judges simulated plates, not real ones."
          runbook: docs/runbook.md#aoisimulatedcamera

  - name: aoi-quality
    rules:
      - alert: AoiConsecutiveNg
        expr: aoi_consecutive_ng_panels >= 5
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} has had {{ $value }} NGs since its last OK."
          runbook: docs/runbook.md#aoiconsecutiveng

      - alert: AoiRepeatedDefect
        expr: aoi_repeated_defect_panels >= 4
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.station }} found a defect at one place on {{ $value }} of its last plates:
            {{ range printf "aoi_repeated_defect_position_ratio{station=%q}" $labels.station
            | query | sortByLabel "axis" }}{{ .Value | humanizePercentage }} {{ .Labels.axis }}
            {{ end }}the plate.
          runbook: docs/runbook.md#aoirepeateddefect

      - alert: AoiLowYield
        expr: |
          sum by (station) (increase(aoi_panels_total{verdict="OK"}[1h]))
          / (sum by (station) (increase(aoi_panels_total{verdict!="ERROR"}[1h])) >= 50) < 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} passed {{ $value | humanizePercentage }} of the last hour's plates."
          runbook: docs/runbook.md#aoilowyield

  - name: aoi-inspection
    rules:
      - alert: AoiConsecutiveErrors
        expr: aoi_consecutive_error_panels >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} could not inspect its last {{ $value }} plates."
          runbook: docs/runbook.md#aoiconsecutiveerrors

      - alert: AoiFrequentErrors
        expr: |
          (sum by (station) (increase(aoi_panels_total{verdict="ERROR"}[1h])) >= 3)
          / sum by (station) (increase(aoi_panels_total[1h])) > 0.01
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} could not inspect {{ $value | humanizePercentage }} of the last hour's plates."
          runbook: docs/runbook.md#aoifrequenterrors

      - alert: AoiCycleNearBudget
        expr: |
          histogram_quantile(0.95, sum by (station, le) (rate(aoi_cycle_seconds_bucket[10m])))
          / max by (station) (aoi_budget_seconds) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.station }}, over 1 plate in 20 takes more than 80% of the budget."
          runbook: docs/runbook.md#aoicyclenearbudget

      - alert: AoiLateVerdicts
        expr: increase(aoi_late_panels_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} gave a verdict after the budget had run out."
          runbook: docs/runbook.md#aoilateverdicts

      - alert: AoiRowsLost
        expr: increase(aoi_lost_rows_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} lost rows of a frame."
          runbook: docs/runbook.md#aoirowslost

      - alert: AoiRingFilling
        expr: avg_over_time(aoi_ring_fill_ratio[5m]) > 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The ring of {{ $labels.station }} stays over three quarters full."
          runbook: docs/runbook.md#aoiringfilling

  # Light and sharpness differ between products, so each recipe is compared with its own past week.
  # `>= 0` drops the NaN that stands when no plate was measured.
  - name: aoi-optics
    interval: 1m
    rules:
      - record: station_recipe:aoi_light_level_ratio:max
        expr: |
          max by (station, recipe)
          ((aoi_light_level_ratio >= 0) * on (job, instance, station) group_left (recipe) aoi_station_info)

      - record: station_recipe:aoi_sharpness_ratio:max
        expr: |
          max by (station, recipe)
          ((aoi_sharpness_ratio >= 0) * on (job, instance, station) group_left (recipe) aoi_station_info)

      - alert: AoiLightDrift
        expr: |
          abs(quantile_over_time(0.5, station_recipe:aoi_light_level_ratio:max[10m])
          / quantile_over_time(0.5, station_recipe:aoi_light_level_ratio:max[7d]) - 1) > 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The light at {{ $labels.station }} is {{ $value | humanizePercentage }} off its usual level."
          runbook: docs/runbook.md#aoilightdrift

      - alert: AoiSharpnessFalling
        expr: |
          quantile_over_time(0.5, station_recipe:aoi_sharpness_ratio:max[10m])
          / quantile_over_time(0.5, station_recipe:aoi_sharpness_ratio:max[7d]) < 0.75
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The image at {{ $labels.station }} has {{ $value | humanizePercentage }} of its usual sharpness."
          runbook: docs/runbook.md#aoisharpnessfalling

      - alert: AoiDirtyOptics
        expr: aoi_optics_alarms > 0
        labels: {severity: warning}
        annotations:
          summary: "The optics of {{ $labels.station }} need cleaning."
          runbook: docs/runbook.md#aoidirtyoptics

  - name: aoi-proof
    rules:
      - alert: AoiSensitivityDropped
        expr: aoi_sensitivity_dropped > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} finds faint defects less well than before."
          runbook: docs/runbook.md#aoisensitivitydropped

      - alert: AoiScreenMissed
        expr: aoi_screen_missed > 0
        labels: {severity: critical}
        annotations:
          summary: "The screen of {{ $labels.station }} cleared a tile that held a defect."
          runbook: docs/runbook.md#aoiscreenmissed

      - alert: AoiGoldenPlateFailed
        expr: aoi_failed_golden_plates > 0
        labels: {severity: critical}
        annotations:
          summary: "A golden plate failed its check on {{ $labels.station }}."
          runbook: docs/runbook.md#aoigoldenplatefailed

      - alert: AoiProbesStalled
        expr: |
          aoi_probes_watching == 1 and on (station) increase(aoi_probes_total[1h]) == 0
          and on (station) sum by (station) (increase(aoi_panels_total{verdict="OK"}[1h])) >= 50
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has passed plates for an hour with no probes."
          runbook: docs/runbook.md#aoiprobesstalled

  - name: aoi-records
    rules:
      - alert: AoiStoreFailing
        expr: increase(aoi_store_failures_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} could not store a verdict."
          runbook: docs/runbook.md#aoistorefailing

      - alert: AoiDiskFilling
        expr: aoi_disk_time_left_seconds < 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has room for {{ $value | humanizeDuration }} of evidence."
          runbook: docs/runbook.md#aoidiskfilling

      - alert: AoiEvidenceDropped
        expr: increase(aoi_evidence_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} could not save a panel's pictures."
          runbook: docs/runbook.md#aoievidencedropped

  - name: aoi-links
    rules:
      - alert: AoiPlcLost
        expr: aoi_plc_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} hears no heartbeat from its PLC."
          runbook: docs/runbook.md#aoiplclost

      - alert: AoiMissedTriggers
        expr: increase(aoi_missed_triggers_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} was triggered when it could not scan."
          runbook: docs/runbook.md#aoimissedtriggers

      - alert: AoiResultOverrun
        expr: increase(aoi_result_overruns_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The PLC of {{ $labels.station }} does not take its results in time."
          runbook: docs/runbook.md#aoiresultoverrun

      - alert: AoiMqttBehind
        expr: aoi_mqtt_connected == 0 or aoi_mqtt_backlog_results > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The results of {{ $labels.station }} are not reaching the broker."
          runbook: docs/runbook.md#aoimqttbehind
