# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: full memory alerts once for two reporters, and not for two halves or a stale value
    input_series:
      - series: 'hw_gpu_memory_utilization_ratio{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0"}'
        values: 0.95x10
      - series: 'hw_gpu_memory_utilization_ratio{job="app", instance="2", host_name="a", hw_name="gpu0", hw_id="GPU-0"}'
        values: 0.95x10
      - series: 'hw_gpu_memory_utilization_ratio{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1"}'
        values: 0.6x10
      - series: 'hw_gpu_memory_utilization_ratio{job="app", instance="2", host_name="a", hw_name="gpu1", hw_id="GPU-1"}'
        values: 0.6x10
      - series: 'hw_gpu_memory_utilization_ratio{job="app", instance="1", host_name="a", hw_name="gpu2", hw_id="GPU-2"}'
        values: 0.99x10
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0x10
      - series: 'hw_status{job="app", instance="2", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0x10
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0x10
      - series: 'hw_status{job="app", instance="2", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0x10
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu2", hw_id="GPU-2", hw_state="failed"}'
        values: 1x10
    alert_rule_test:
      - { eval_time: 4m, alertname: GpuMemoryHigh, exp_alerts: [] }
      - eval_time: 6m
        alertname: GpuMemoryHigh
        exp_alerts:
          - exp_labels: { severity: warning, host_name: a, hw_name: gpu0, hw_id: GPU-0 }
            exp_annotations: { summary: "gpu0 on a has 95% of its memory in use." }

  - name: heat alerts over 80 °C, and not from one process's stale value
    input_series:
      - series: 'hw_temperature_celsius{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0"}'
        values: 81x10
      - series: 'hw_temperature_celsius{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1"}'
        values: 80x10
      - series: 'hw_temperature_celsius{job="app", instance="2", host_name="a", hw_name="gpu1", hw_id="GPU-1"}'
        values: 95x10
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0x10
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0x10
      - series: 'hw_status{job="app", instance="2", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 1x10
    alert_rule_test:
      - { eval_time: 4m, alertname: GpuHot, exp_alerts: [] }
      - eval_time: 6m
        alertname: GpuHot
        exp_alerts:
          - exp_labels: { severity: warning, host_name: a, hw_name: gpu0, hw_id: GPU-0 }
            exp_annotations: { summary: "gpu0 on a is at 81 °C." }

  - name: thermal throttling alerts, and a power cap or a moment of heat does not
    input_series:
      - series: 'gpu_throttle_time_seconds_total{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", gpu_throttle_reason="thermal"}'
        values: 0+30x15
      - series: 'gpu_throttle_time_seconds_total{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", gpu_throttle_reason="power_cap"}'
        values: 0+60x15
      - series: 'gpu_throttle_time_seconds_total{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", gpu_throttle_reason="thermal"}'
        values: 0+1x15
    alert_rule_test:
      - { eval_time: 4m, alertname: GpuThermalThrottling, exp_alerts: [] }
      - eval_time: 12m
        alertname: GpuThermalThrottling
        exp_alerts:
          - exp_labels: { severity: warning, host_name: a, hw_name: gpu0, hw_id: GPU-0 }
            exp_annotations: { summary: "Heat slows gpu0 on a for 50% of the time." }

  - name: open calls alert only where every readable GPU of the host idles
    input_series:
      - series: 'gpu_inference_active{job="app", instance="1", host_name="a"}'
        values: 2x15
      - series: 'gpu_busy_time_seconds_total{job="otel-gpu", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0"}'
        values: 0x15
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0x15
      # One of two cards works.
      - series: 'gpu_inference_active{job="app", instance="2", host_name="b"}'
        values: 2x15
      - series: 'gpu_busy_time_seconds_total{job="app", instance="2", host_name="b", hw_name="gpu1", hw_id="GPU-1"}'
        values: 0x15
      - series: 'gpu_busy_time_seconds_total{job="app", instance="2", host_name="b", hw_name="gpu2", hw_id="GPU-2"}'
        values: 0+50x15
      - series: 'hw_status{job="app", instance="2", host_name="b", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0x15
      - series: 'hw_status{job="app", instance="2", host_name="b", hw_name="gpu2", hw_id="GPU-2", hw_state="failed"}'
        values: 0x15
      # No calls.
      - series: 'gpu_inference_active{job="app", instance="3", host_name="c"}'
        values: 0x15
      - series: 'gpu_busy_time_seconds_total{job="app", instance="3", host_name="c", hw_name="gpu3", hw_id="GPU-3"}'
        values: 0x15
      - series: 'hw_status{job="app", instance="3", host_name="c", hw_name="gpu3", hw_id="GPU-3", hw_state="failed"}'
        values: 0x15
      # The card cannot be read.
      - series: 'gpu_inference_active{job="app", instance="4", host_name="d"}'
        values: 2x15
      - series: 'gpu_busy_time_seconds_total{job="app", instance="4", host_name="d", hw_name="gpu4", hw_id="GPU-4"}'
        values: 0x15
      - series: 'hw_status{job="app", instance="4", host_name="d", hw_name="gpu4", hw_id="GPU-4", hw_state="failed"}'
        values: 1x15
    alert_rule_test:
      - { eval_time: 4m, alertname: GpuIdleWithRequests, exp_alerts: [] }
      - eval_time: 12m
        alertname: GpuIdleWithRequests
        exp_alerts:
          - exp_labels: { severity: warning, host_name: a }
            exp_annotations:
              { summary: "a has model calls open while its GPUs idle. The model may be on the CPU, or hung." }

  - name: a frozen reading alerts, unless another process sees it move or the card is lost
    input_series:
      - series: 'hw_power_watts{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0"}'
        values: 60x20
      - series: 'hw_power_watts{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1"}'
        values: 60x20
      - series: 'hw_power_watts{job="app", instance="2", host_name="a", hw_name="gpu1", hw_id="GPU-1"}'
        values: 60+0.01x20
      - series: 'hw_power_watts{job="app", instance="1", host_name="a", hw_name="gpu2", hw_id="GPU-2"}'
        values: 60x20
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0x20
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0x20
      - series: 'hw_status{job="app", instance="2", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0x20
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu2", hw_id="GPU-2", hw_state="failed"}'
        values: 1x20
    alert_rule_test:
      - { eval_time: 9m, alertname: GpuReadingsStuck, exp_alerts: [] }
      - eval_time: 15m
        alertname: GpuReadingsStuck
        exp_alerts:
          - exp_labels: { severity: warning, host_name: a, hw_name: gpu0, hw_id: GPU-0 }
            exp_annotations: { summary: "The power reading of gpu0 on a no longer changes." }

  - name: a degraded card alerts at once, until it is reset
    input_series:
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="degraded"}'
        values: 0 0 1 1 0 0
    alert_rule_test:
      - { eval_time: 1m, alertname: GpuUncorrectedErrors, exp_alerts: [] }
      - eval_time: 2m
        alertname: GpuUncorrectedErrors
        exp_alerts:
          - exp_labels: { severity: critical, host_name: a, hw_name: gpu0, hw_id: GPU-0 }
            exp_annotations:
              summary: "gpu0 on a needs a reset: its driver advises one, or it has uncorrected ECC errors. Stop its work, then run nvidia-smi --gpu-reset or reboot."
      - { eval_time: 5m, alertname: GpuUncorrectedErrors, exp_alerts: [] }

  - name: a lost card alerts, and the cards of a poller that is down do not
    input_series:
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0 0 1x8
      - series: 'hw_status{job="app", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0x10
      - series: 'gpu_poller_up{job="app", instance="1", host_name="a"}'
        values: 1x10
      - series: 'hw_status{job="app", instance="2", host_name="b", hw_name="gpu2", hw_id="GPU-2", hw_state="failed"}'
        values: 1x10
      - series: 'gpu_poller_up{job="app", instance="2", host_name="b"}'
        values: 0x10
    alert_rule_test:
      - { eval_time: 3m, alertname: GpuLost, exp_alerts: [] }
      - eval_time: 5m
        alertname: GpuLost
        exp_alerts:
          - exp_labels: { severity: critical, host_name: a, hw_name: gpu0, hw_id: GPU-0 }
            exp_annotations: { summary: "gpu0 on a cannot be read. Look for an Xid in dmesg." }

  - name: a card that is missing after a restart of serve alerts
    input_series:
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0 0 stale
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0 0 stale
      - series: 'gpu_poller_up{job="otel-gpu", instance="1", host_name="a"}'
        values: 1 1 stale
      - series: 'hw_status{job="otel-gpu", instance="2", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: _ _ 0x8
      - series: 'gpu_poller_up{job="otel-gpu", instance="2", host_name="a"}'
        values: _ _ 1x8
    alert_rule_test:
      - { eval_time: 3m, alertname: GpuLost, exp_alerts: [] }
      - eval_time: 5m
        alertname: GpuLost
        exp_alerts:
          - exp_labels: { severity: critical, host_name: a, hw_name: gpu1, hw_id: GPU-1 }
            exp_annotations: { summary: "gpu1 on a cannot be read. Look for an Xid in dmesg." }

  - name: a card that serve restarts without a handle for alerts once, and no longer when it is back under its UUID
    input_series:
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: 0 0 stale
      - series: 'gpu_poller_up{job="otel-gpu", instance="1", host_name="a"}'
        values: 1 1 stale
      - series: 'hw_status{job="otel-gpu", instance="2", host_name="a", hw_name="gpu1", hw_id="unopened-1", hw_state="failed"}'
        values: _ _ 1x4 stale
      - series: 'hw_status{job="otel-gpu", instance="2", host_name="a", hw_name="gpu1", hw_id="GPU-1", hw_state="failed"}'
        values: _x7 0x5
      - series: 'gpu_poller_up{job="otel-gpu", instance="2", host_name="a"}'
        values: _ _ 1x10
    alert_rule_test:
      - eval_time: 5m
        alertname: GpuLost
        exp_alerts:
          - exp_labels: { severity: critical, host_name: a, hw_name: gpu1, hw_id: unopened-1 }
            exp_annotations: { summary: "gpu1 on a cannot be read. Look for an Xid in dmesg." }
      - { eval_time: 11m, alertname: GpuLost, exp_alerts: [] }

  - name: MIG instances that a new partition destroys do not alert
    input_series:
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu0", hw_id="GPU-0", hw_state="failed"}'
        values: 0x10
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu0-mig0", hw_id="MIG-0", hw_parent="GPU-0", hw_state="failed"}'
        values: 0 0 1x8
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu0-mig1", hw_id="MIG-1", hw_parent="GPU-0", hw_state="failed"}'
        values: 0 0 stale
      - series: 'hw_status{job="otel-gpu", instance="1", host_name="a", hw_name="gpu0-mig2", hw_id="MIG-2", hw_parent="GPU-0", hw_state="failed"}'
        values: _ _ 0x8
      - series: 'gpu_poller_up{job="otel-gpu", instance="1", host_name="a"}'
        values: 1x10
    alert_rule_test:
      - { eval_time: 6m, alertname: GpuLost, exp_alerts: [] }

  - name: a poller that is down or a silent serve alerts, and a restart or an ended application does not
    input_series:
      - series: 'gpu_poller_up{job="app", instance="1", host_name="a"}'
        values: 1 1 0x8
      - series: 'gpu_poller_up{job="otel-gpu", instance="2", host_name="b"}'
        values: 1 1 stale
      - series: 'gpu_poller_up{job="app", instance="3", host_name="c"}'
        values: 1 1 stale
      - series: 'gpu_poller_up{job="otel-gpu", instance="4", host_name="d"}'
        values: 1 1 stale
      - series: 'gpu_poller_up{job="otel-gpu", instance="5", host_name="d"}'
        values: _ _ _ 1x7
    alert_rule_test:
      - { eval_time: 3m, alertname: GpuPollerDown, exp_alerts: [] }
      - eval_time: 5m
        alertname: GpuPollerDown
        exp_alerts:
          - exp_labels: { severity: critical, host_name: a, job: app }
            exp_annotations: { summary: "app on a reads no GPU. Run otel-gpu doctor there." }
          - exp_labels: { severity: critical, host_name: b, job: otel-gpu }
            exp_annotations: { summary: "otel-gpu on b reads no GPU. Run otel-gpu doctor there." }
