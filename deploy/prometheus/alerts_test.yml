# promtool test rules alerts_test.yml
# Samples are a minute apart. Only the station named "bad" may raise an alert.

rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: AoiStationDown fires after a minute, and not for one missed scrape or for another job
    interval: 1m
    input_series:
      - {series: 'up{job="linescan-aoi-2",instance="bad:8470"}', values: 1 0x5}
      - {series: 'up{job="linescan-aoi",instance="good:8470"}', values: 1 1 0 1x3}
      - {series: 'up{job="node",instance="other:9100"}', values: 0x6}
    alert_rule_test:
      - {alertname: AoiStationDown, eval_time: 1m, exp_alerts: []}
      - alertname: AoiStationDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: linescan-aoi-2, instance: "bad:8470"}
            exp_annotations:
              summary: The station at bad:8470 does not give its metrics.
              runbook: docs/runbook.md#aoistationdown

  - name: AoiNotReady fires after a minute, and not for a restart
    interval: 1m
    input_series:
      - {series: 'aoi_ready{station="bad"}', values: 1 0x3 1}
      - {series: 'aoi_ready{station="good"}', values: 1 1 0 1x2}
    alert_rule_test:
      - {alertname: AoiNotReady, eval_time: 1m, exp_alerts: []}
      - alertname: AoiNotReady
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: bad cannot judge a plate.
              runbook: docs/runbook.md#aoinotready
      - {alertname: AoiNotReady, eval_time: 5m, exp_alerts: []}

  - name: AoiRestarting fires at the third start in half an hour
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{station="bad",job="linescan-aoi"}', values: 1 2 3 4x40}
      - {series: 'process_start_time_seconds{station="good",job="linescan-aoi"}', values: 1 2x42}
    alert_rule_test:
      - {alertname: AoiRestarting, eval_time: 2m, exp_alerts: []}
      - alertname: AoiRestarting
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad, job: linescan-aoi}
            exp_annotations:
              summary: bad has started 3 times in 30 minutes.
              runbook: docs/runbook.md#aoirestarting
      - {alertname: AoiRestarting, eval_time: 35m, exp_alerts: []}

  - name: AoiSimulatedCamera fires only for a simulated camera
    interval: 1m
    input_series:
      - {series: 'aoi_station_info{station="bad",simulated_camera="true"}', values: 1x2}
      - {series: 'aoi_station_info{station="good",simulated_camera="false"}', values: 1x2}
    alert_rule_test:
      - alertname: AoiSimulatedCamera
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad judges simulated plates, not real ones.
              runbook: docs/runbook.md#aoisimulatedcamera

  - name: AoiConsecutiveNg fires from the fifth NG until an OK
    interval: 1m
    input_series:
      - {series: 'aoi_consecutive_ng_panels{station="bad"}', values: 0 4 5 0}
      - {series: 'aoi_consecutive_ng_panels{station="good"}', values: 4 0 4 0}
    alert_rule_test:
      - {alertname: AoiConsecutiveNg, eval_time: 1m, exp_alerts: []}
      - alertname: AoiConsecutiveNg
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: bad has had 5 NGs since its last OK.
              runbook: docs/runbook.md#aoiconsecutiveng
      - {alertname: AoiConsecutiveNg, eval_time: 3m, exp_alerts: []}

  - name: AoiRepeatedDefect fires from the fourth plate, and names that station's place
    interval: 1m
    input_series:
      - {series: 'aoi_repeated_defect_panels{station="bad"}', values: 1 3 4 3}
      - {series: 'aoi_repeated_defect_position_ratio{station="bad",axis="along"}', values: 0.75x3}
      - {series: 'aoi_repeated_defect_position_ratio{station="bad",axis="across"}', values: 0.25x3}
      - {series: 'aoi_repeated_defect_panels{station="good"}', values: 3x3}
      - {series: 'aoi_repeated_defect_position_ratio{station="good",axis="across"}', values: 0.5x3}
    alert_rule_test:
      - {alertname: AoiRepeatedDefect, eval_time: 1m, exp_alerts: []}
      - alertname: AoiRepeatedDefect
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: "bad found a defect at one place on 4 of its last plates: 25% across 75% along the plate."
              runbook: docs/runbook.md#aoirepeateddefect
      - {alertname: AoiRepeatedDefect, eval_time: 3m, exp_alerts: []}

  - name: AoiLowYield fires under 90%, and not for a handful of plates or for ERRORs
    interval: 1m
    input_series:
      - {series: 'aoi_panels_total{station="bad",verdict="OK"}', values: 0+8x30}
      - {series: 'aoi_panels_total{station="bad",verdict="NG"}', values: 0+1x30}
      - {series: 'aoi_panels_total{station="bad",verdict="REVIEW"}', values: 0+1x30}
      - {series: 'aoi_panels_total{station="good",verdict="OK"}', values: 0+19x30}
      - {series: 'aoi_panels_total{station="good",verdict="NG"}', values: 0+1x30}
      - {series: 'aoi_panels_total{station="good",verdict="ERROR"}', values: 0+9x30}
      - {series: 'aoi_panels_total{station="idle",verdict="OK"}', values: 0x30}
      - {series: 'aoi_panels_total{station="idle",verdict="NG"}', values: 0 3x29}
    alert_rule_test:
      - {alertname: AoiLowYield, eval_time: 10m, exp_alerts: []}
      - alertname: AoiLowYield
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad passed 80% of the last hour's plates.
              runbook: docs/runbook.md#aoilowyield

  - name: AoiConsecutiveErrors fires from the third ERROR in a row
    interval: 1m
    input_series:
      - {series: 'aoi_consecutive_error_panels{station="bad"}', values: 0 2 3 0}
    alert_rule_test:
      - {alertname: AoiConsecutiveErrors, eval_time: 1m, exp_alerts: []}
      - alertname: AoiConsecutiveErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: bad could not inspect its last 3 plates.
              runbook: docs/runbook.md#aoiconsecutiveerrors
      - {alertname: AoiConsecutiveErrors, eval_time: 3m, exp_alerts: []}

  - name: AoiFrequentErrors fires over 1%, and not for a single ERROR
    interval: 1m
    input_series:
      - {series: 'aoi_panels_total{station="bad",verdict="OK"}', values: 0+19x10}
      - {series: 'aoi_panels_total{station="bad",verdict="ERROR"}', values: 0+1x10}
      - {series: 'aoi_panels_total{station="good",verdict="OK"}', values: 0+199x10}
      - {series: 'aoi_panels_total{station="good",verdict="ERROR"}', values: 0+1x10}
      - {series: 'aoi_panels_total{station="idle",verdict="OK"}', values: 0+1x10}
      - {series: 'aoi_panels_total{station="idle",verdict="ERROR"}', values: 0 1x9}
    alert_rule_test:
      - {alertname: AoiFrequentErrors, eval_time: 1m, exp_alerts: []}
      - alertname: AoiFrequentErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad could not inspect 5% of the last hour's plates.
              runbook: docs/runbook.md#aoifrequenterrors

  - name: AoiCycleNearBudget fires when a tenth of the cycles are over 80% of the budget
    interval: 1m
    input_series:
      - {series: 'aoi_cycle_seconds_bucket{station="bad",le="8.0"}', values: 0+10x20}
      - {series: 'aoi_cycle_seconds_bucket{station="bad",le="9.6"}', values: 0+18x20}
      - {series: 'aoi_cycle_seconds_bucket{station="bad",le="12.0"}', values: 0+20x20}
      - {series: 'aoi_cycle_seconds_bucket{station="bad",le="+Inf"}', values: 0+20x20}
      - {series: 'aoi_budget_seconds{station="bad"}', values: 12x20}
      - {series: 'aoi_cycle_seconds_bucket{station="good",le="8.0"}', values: 0+10x20}
      - {series: 'aoi_cycle_seconds_bucket{station="good",le="9.6"}', values: 0+20x20}
      - {series: 'aoi_cycle_seconds_bucket{station="good",le="12.0"}', values: 0+20x20}
      - {series: 'aoi_cycle_seconds_bucket{station="good",le="+Inf"}', values: 0+20x20}
      - {series: 'aoi_budget_seconds{station="good"}', values: 12x20}
    alert_rule_test:
      - {alertname: AoiCycleNearBudget, eval_time: 4m, exp_alerts: []}
      - alertname: AoiCycleNearBudget
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: On bad, over 1 plate in 20 takes more than 80% of the budget.
              runbook: docs/runbook.md#aoicyclenearbudget

  - name: AoiLateVerdicts fires for a quarter of an hour, and not for a counter that a restart reset
    interval: 1m
    input_series:
      - {series: 'aoi_late_panels_total{station="bad"}', values: 0x4 1x30}
      - {series: 'aoi_late_panels_total{station="good"}', values: 7x4 0x30}
    alert_rule_test:
      - {alertname: AoiLateVerdicts, eval_time: 4m, exp_alerts: []}
      - alertname: AoiLateVerdicts
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad gave a verdict after the budget had run out.
              runbook: docs/runbook.md#aoilateverdicts
      - {alertname: AoiLateVerdicts, eval_time: 25m, exp_alerts: []}

  - name: AoiRowsLost fires for a quarter of an hour, and not for a counter that a restart reset
    interval: 1m
    input_series:
      - {series: 'aoi_lost_rows_total{station="bad"}', values: 0x4 1x30}
      - {series: 'aoi_lost_rows_total{station="good"}', values: 7x4 0x30}
    alert_rule_test:
      - {alertname: AoiRowsLost, eval_time: 4m, exp_alerts: []}
      - alertname: AoiRowsLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad lost rows of a frame.
              runbook: docs/runbook.md#aoirowslost
      - {alertname: AoiRowsLost, eval_time: 25m, exp_alerts: []}

  - name: AoiRingFilling fires for a ring that stays full, and not for one that each plate fills
    interval: 1m
    input_series:
      - {series: 'aoi_ring_fill_ratio{station="bad"}', values: 0.8x7}
      - {series: 'aoi_ring_fill_ratio{station="good"}', values: 0 0.9 0 0.9 0 0.9 0 0.9}
    alert_rule_test:
      - {alertname: AoiRingFilling, eval_time: 4m, exp_alerts: []}
      - alertname: AoiRingFilling
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: The ring of bad stays over three quarters full.
              runbook: docs/runbook.md#aoiringfilling

  - name: AoiLightDrift fires for a dimmer lamp, and not for a darker product
    interval: 1m
    input_series:
      - {series: 'aoi_light_level_ratio{station="bad"}', values: NaN 0.4x120 0.3x30}
      - {series: 'aoi_station_info{station="bad",recipe="a"}', values: 1x152}
      - {series: 'aoi_light_level_ratio{station="good"}', values: NaN 0.4x120 0.38x30}
      - {series: 'aoi_station_info{station="good",recipe="a"}', values: 1x152}
      - {series: 'aoi_light_level_ratio{station="changed"}', values: NaN 0.4x120 0.3x30}
      - {series: 'aoi_station_info{station="changed",recipe="a"}', values: 1x121 stale}
      - {series: 'aoi_station_info{station="changed",recipe="b"}', values: _x122 1x30}
    alert_rule_test:
      - {alertname: AoiLightDrift, eval_time: 125m, exp_alerts: []}
      - alertname: AoiLightDrift
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad, recipe: a}
            exp_annotations:
              summary: The light at bad is 25% off its usual level.
              runbook: docs/runbook.md#aoilightdrift

  - name: AoiSharpnessFalling fires for lost focus, and not for a smoother product
    interval: 1m
    input_series:
      - {series: 'aoi_sharpness_ratio{station="bad"}', values: NaN 0.4x120 0.2x30}
      - {series: 'aoi_station_info{station="bad",recipe="a"}', values: 1x152}
      - {series: 'aoi_sharpness_ratio{station="good"}', values: NaN 0.4x120 0.35x30}
      - {series: 'aoi_station_info{station="good",recipe="a"}', values: 1x152}
      - {series: 'aoi_sharpness_ratio{station="changed"}', values: NaN 0.4x120 0.2x30}
      - {series: 'aoi_station_info{station="changed",recipe="a"}', values: 1x121 stale}
      - {series: 'aoi_station_info{station="changed",recipe="b"}', values: _x122 1x30}
    alert_rule_test:
      - {alertname: AoiSharpnessFalling, eval_time: 125m, exp_alerts: []}
      - alertname: AoiSharpnessFalling
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad, recipe: a}
            exp_annotations:
              summary: The image at bad has 50% of its usual sharpness.
              runbook: docs/runbook.md#aoisharpnessfalling

  - name: AoiDirtyOptics fires while the alarm stands
    interval: 1m
    input_series:
      - {series: 'aoi_optics_alarms{station="bad"}', values: 0 0 2 0}
    alert_rule_test:
      - {alertname: AoiDirtyOptics, eval_time: 1m, exp_alerts: []}
      - alertname: AoiDirtyOptics
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: The optics of bad need cleaning.
              runbook: docs/runbook.md#aoidirtyoptics
      - {alertname: AoiDirtyOptics, eval_time: 3m, exp_alerts: []}

  - name: AoiSensitivityDropped fires while the finding stands
    interval: 1m
    input_series:
      - {series: 'aoi_sensitivity_dropped{station="bad"}', values: 0 0 1 0}
      - {series: 'aoi_sensitivity_dropped{station="good"}', values: 0x3}
    alert_rule_test:
      - {alertname: AoiSensitivityDropped, eval_time: 1m, exp_alerts: []}
      - alertname: AoiSensitivityDropped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: bad finds faint defects less well than before.
              runbook: docs/runbook.md#aoisensitivitydropped
      - {alertname: AoiSensitivityDropped, eval_time: 3m, exp_alerts: []}

  - name: AoiScreenMissed fires while the finding stands
    interval: 1m
    input_series:
      - {series: 'aoi_screen_missed{station="bad"}', values: 0 0 1 0}
      - {series: 'aoi_screen_missed{station="good"}', values: 0x3}
    alert_rule_test:
      - {alertname: AoiScreenMissed, eval_time: 1m, exp_alerts: []}
      - alertname: AoiScreenMissed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: The screen of bad cleared a tile that held a defect.
              runbook: docs/runbook.md#aoiscreenmissed
      - {alertname: AoiScreenMissed, eval_time: 3m, exp_alerts: []}

  - name: AoiGoldenPlateFailed fires while the finding stands
    interval: 1m
    input_series:
      - {series: 'aoi_failed_golden_plates{station="bad"}', values: 0 0 1 0}
      - {series: 'aoi_failed_golden_plates{station="good"}', values: 0x3}
    alert_rule_test:
      - {alertname: AoiGoldenPlateFailed, eval_time: 1m, exp_alerts: []}
      - alertname: AoiGoldenPlateFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: A golden plate failed its check on bad.
              runbook: docs/runbook.md#aoigoldenplatefailed
      - {alertname: AoiGoldenPlateFailed, eval_time: 3m, exp_alerts: []}

  - name: AoiProbesStalled fires on a running line, unless probes are off or unsuited
    interval: 1m
    input_series:
      - {series: 'aoi_probes_watching{station="bad"}', values: 1x70}
      - {series: 'aoi_probes_total{station="bad"}', values: 0+28x5 140x64}
      - {series: 'aoi_panels_total{station="bad", verdict="OK"}', values: 0+2x70}
      - {series: 'aoi_probes_watching{station="good"}', values: 1x70}
      - {series: 'aoi_probes_total{station="good"}', values: 0+28x70}
      - {series: 'aoi_panels_total{station="good", verdict="OK"}', values: 0+2x70}
      - {series: 'aoi_probes_watching{station="resting"}', values: 1x70}
      - {series: 'aoi_probes_total{station="resting"}', values: 28x70}
      - {series: 'aoi_panels_total{station="resting", verdict="OK"}', values: 1x70}
      - {series: 'aoi_probes_watching{station="unsuited"}', values: 0x70}
      - {series: 'aoi_probes_total{station="unsuited"}', values: 28x70}
      - {series: 'aoi_panels_total{station="unsuited", verdict="OK"}', values: 0+2x70}
    alert_rule_test:
      - {alertname: AoiProbesStalled, eval_time: 60m, exp_alerts: []}
      - alertname: AoiProbesStalled
        eval_time: 68m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad has passed plates for an hour with no probes.
              runbook: docs/runbook.md#aoiprobesstalled

  - name: AoiStoreFailing fires for a quarter of an hour, and not for a counter that a restart reset
    interval: 1m
    input_series:
      - {series: 'aoi_store_failures_total{station="bad"}', values: 0x4 1x30}
      - {series: 'aoi_store_failures_total{station="good"}', values: 7x4 0x30}
    alert_rule_test:
      - {alertname: AoiStoreFailing, eval_time: 4m, exp_alerts: []}
      - alertname: AoiStoreFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: bad could not store a verdict.
              runbook: docs/runbook.md#aoistorefailing
      - {alertname: AoiStoreFailing, eval_time: 25m, exp_alerts: []}

  - name: AoiDiskFilling fires under a day, and not while the time is unknown
    interval: 1m
    input_series:
      - {series: 'aoi_disk_time_left_seconds{station="bad"}', values: 7200x20}
      - {series: 'aoi_disk_time_left_seconds{station="good"}', values: 90000x20}
      - {series: 'aoi_disk_time_left_seconds{station="new"}', values: Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf}
    alert_rule_test:
      - {alertname: AoiDiskFilling, eval_time: 14m, exp_alerts: []}
      - alertname: AoiDiskFilling
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad has room for 2h 0m 0s of evidence.
              runbook: docs/runbook.md#aoidiskfilling

  - name: AoiEvidenceDropped fires for a quarter of an hour, and not for a counter that a restart reset
    interval: 1m
    input_series:
      - {series: 'aoi_evidence_dropped_total{station="bad"}', values: 0x4 1x30}
      - {series: 'aoi_evidence_dropped_total{station="good"}', values: 7x4 0x30}
    alert_rule_test:
      - {alertname: AoiEvidenceDropped, eval_time: 4m, exp_alerts: []}
      - alertname: AoiEvidenceDropped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad could not save a panel's pictures.
              runbook: docs/runbook.md#aoievidencedropped
      - {alertname: AoiEvidenceDropped, eval_time: 25m, exp_alerts: []}

  - name: AoiPlcLost fires after a minute
    interval: 1m
    input_series:
      - {series: 'aoi_plc_connected{station="bad"}', values: 1 0x3 1}
      - {series: 'aoi_plc_connected{station="good"}', values: 1 1 0 1x2}
    alert_rule_test:
      - {alertname: AoiPlcLost, eval_time: 1m, exp_alerts: []}
      - alertname: AoiPlcLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, station: bad}
            exp_annotations:
              summary: bad hears no heartbeat from its PLC.
              runbook: docs/runbook.md#aoiplclost
      - {alertname: AoiPlcLost, eval_time: 5m, exp_alerts: []}

  - name: AoiMissedTriggers fires for a quarter of an hour, and not for a counter that a restart reset
    interval: 1m
    input_series:
      - {series: 'aoi_missed_triggers_total{station="bad"}', values: 0x4 1x30}
      - {series: 'aoi_missed_triggers_total{station="good"}', values: 7x4 0x30}
    alert_rule_test:
      - {alertname: AoiMissedTriggers, eval_time: 4m, exp_alerts: []}
      - alertname: AoiMissedTriggers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: bad was triggered when it could not scan.
              runbook: docs/runbook.md#aoimissedtriggers
      - {alertname: AoiMissedTriggers, eval_time: 25m, exp_alerts: []}

  - name: AoiResultOverrun fires for a quarter of an hour, and not for a counter that a restart reset
    interval: 1m
    input_series:
      - {series: 'aoi_result_overruns_total{station="bad"}', values: 0x4 1x30}
      - {series: 'aoi_result_overruns_total{station="good"}', values: 7x4 0x30}
    alert_rule_test:
      - {alertname: AoiResultOverrun, eval_time: 4m, exp_alerts: []}
      - alertname: AoiResultOverrun
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: The PLC of bad does not take its results in time.
              runbook: docs/runbook.md#aoiresultoverrun
      - {alertname: AoiResultOverrun, eval_time: 25m, exp_alerts: []}

  - name: AoiMqttBehind fires in an outage, and until the backlog has gone
    interval: 1m
    input_series:
      - {series: 'aoi_mqtt_connected{station="bad"}', values: 0x9 1x10}
      - {series: 'aoi_mqtt_backlog_results{station="bad"}', values: 0+20x12 0x7}
      - {series: 'aoi_mqtt_connected{station="good"}', values: 1x20}
      - {series: 'aoi_mqtt_backlog_results{station="good"}', values: 1x20}
    alert_rule_test:
      - {alertname: AoiMqttBehind, eval_time: 9m, exp_alerts: []}
      - alertname: AoiMqttBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, station: bad}
            exp_annotations:
              summary: The results of bad are not reaching the broker.
              runbook: docs/runbook.md#aoimqttbehind
      - {alertname: AoiMqttBehind, eval_time: 14m, exp_alerts: []}
