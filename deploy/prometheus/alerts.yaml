# An application's SDK repeats a gauge's last value for ever, so a gauge counts only while the same process says that
# it can read the card. Several processes may report one card, so their series are never summed.
groups:
  - name: gpu
    rules:
      - alert: GpuMemoryHigh
        # vLLM reserves 90 % when it starts: raise the limit on the last line to 0.97 for it.
        expr: |
          max by (host_name, hw_name, hw_id) (
            hw_gpu_memory_utilization_ratio
            and on (job, instance, hw_id) hw_status{hw_state="failed"} == 0
          )
          > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.hw_name }} on {{ $labels.host_name }} has {{ $value | humanizePercentage }} of its memory in use."

      - alert: GpuHot
        expr: |
          max by (host_name, hw_name, hw_id) (
            hw_temperature_celsius
            and on (job, instance, hw_id) hw_status{hw_state="failed"} == 0
          )
          > 80
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.hw_name }} on {{ $labels.host_name }} is at {{ $value }} °C."

      - alert: GpuThermalThrottling
        expr: |
          max by (host_name, hw_name, hw_id) (rate(gpu_throttle_time_seconds_total{gpu_throttle_reason="thermal"}[5m]))
          > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Heat slows {{ $labels.hw_name }} on {{ $labels.host_name }} for {{ $value | humanizePercentage }} of the time."

      - alert: GpuIdleWithRequests
        expr: |
          sum by (host_name) (gpu_inference_active) > 0
          and on (host_name)
          max by (host_name) (
            rate(gpu_busy_time_seconds_total[5m])
            and on (job, instance, hw_id) hw_status{hw_state="failed"} == 0
          )
          < 0.02
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host_name }} has model calls open while its GPUs idle. The model may be on the CPU, or hung."

      - alert: GpuReadingsStuck
        # A working power sensor flickers even at idle.
        expr: |
          max by (host_name, hw_name, hw_id) (
            changes(hw_power_watts[5m])
            and on (job, instance, hw_id) hw_status{hw_state="failed"} == 0
          )
          == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The power reading of {{ $labels.hw_name }} on {{ $labels.host_name }} no longer changes."

      - alert: GpuUncorrectedErrors
        # Any fault that only a reset clears. Unlike an increase of hw_errors_total, this sees those from before the
        # process started.
        expr: max by (host_name, hw_name, hw_id) (hw_status{hw_state="degraded"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.hw_name }} on {{ $labels.host_name }} needs a reset: its driver advises one, or it has uncorrected ECC errors. Stop its work, then run nvidia-smi --gpu-reset or reboot."

      - alert: GpuLost
        # No running poller can open or read the card, or otel-gpu serve has restarted and no longer finds it. A process
        # whose every card is lost raises GpuPollerDown instead. Two things vanish with no fault: MIG instances, which
        # have a parent, and the provisional hw_id of a card that could not be opened, which was never anything but failed.
        expr: |
          min by (host_name, hw_name, hw_id) (
            hw_status{hw_state="failed", hw_parent=""} and on (job, instance) gpu_poller_up == 1
          ) == 1
          or on (host_name, hw_name)
          group by (host_name, hw_name, hw_id) (
            min_over_time(hw_status{job="otel-gpu", hw_state="failed", hw_parent=""}[1h]) == 0
          )
          unless on (hw_id) hw_status
          and on (host_name) gpu_poller_up{job="otel-gpu"} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.hw_name }} on {{ $labels.host_name }} cannot be read. Look for an Xid in dmesg."

      - alert: GpuPollerDown
        # A process cannot read its GPUs, or otel-gpu serve has gone silent. Applications come and go, so theirs is no fault.
        expr: |
          min by (host_name, job) (gpu_poller_up) == 0
          or
          group by (host_name, job) (last_over_time(gpu_poller_up{job="otel-gpu"}[1h]))
          unless on (host_name, job) gpu_poller_up
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.host_name }} reads no GPU. Run otel-gpu doctor there."
