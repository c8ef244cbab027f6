# Prometheus alert rules for spiked. They expect the scrape job to be named "spiked".
groups:
  - name: spiked
    rules:
      - alert: LatencySpikes
        expr: increase(spiked_spikes_total[15m]) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.watch }} on {{ $labels.instance }} had spikes, cause {{ $labels.cause }}"
          description: "Run spikectl list --group --watch {{ $labels.watch }} on the host."

      - alert: LatencySpikeStorm
        expr: increase(spiked_spikes_suppressed_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.watch }} on {{ $labels.instance }} spikes faster than is stored"
          description: "The program is slow all the time, or the watch's threshold is too low."

      - alert: SpikedDown
        expr: up{job="spiked"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "spiked on {{ $labels.instance }} does not answer"
          description: "Run systemctl status spiked on the host."

      - alert: SpikedWatchSeesNothing
        expr: spiked_watch_state{state="waiting"} == 1 or spiked_watch_problems > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.watch }} on {{ $labels.instance }} has no process, or has a problem"
          description: "spikectl status gives the reason and the remedy."

      - alert: SpikedMisconfigured
        expr: spiked_config_reload_failed + spiked_watches_failed > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Part of the configuration on {{ $labels.instance }} is not in force"
          description: "spikectl status gives the reason."

      - alert: SpikedLosesEvidence
        expr: increase(spiked_lost_records_total[15m]) > 0 or spiked_detail_reduction > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "spiked on {{ $labels.instance }} drops records or has lowered its detail"
          description: "Raise MemoryMax or CPUBudget, or narrow the watches."

      - alert: SpikedStoreFails
        expr: increase(spiked_store_failures_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "spiked on {{ $labels.instance }} could not store or finalize a snapshot"
          description: "spikectl status shows the last error."

      - alert: SpikedHookFails
        expr: increase(spiked_hook_failures_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The OnSpike command on {{ $labels.instance }} fails"
          description: "journalctl -u spiked has its last line of errors."
