# For a scrape job named gtrace. The metrics are described in docs/reference/watch.md.
groups:
  - name: gpu-jobs
    rules:
      - alert: GPUJobHung
        expr: gtrace_hang_info == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A job hangs on {{ $labels.instance }}: {{ $labels.cause }}, {{ $labels.at_fault }}"
          description: Give the latest dump of each of its nodes to gtrace report.

      # A rank has a series only while it straggles, so the time is counted in scrapes.
      - alert: GPURankStraggling
        expr: |
          count_over_time(gtrace_straggler[10m])
            / on (job, instance) group_left () count_over_time(gtrace_processes[10m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Rank {{ $labels.rank }} on {{ $labels.instance }} holds up its job: {{ $labels.cause }}"

      - alert: GPUQueuesEvicted
        expr: sum without (trigger) (rate(gtrace_kfd_seconds_total{event="queue_eviction"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "AMD's driver keeps stopping the queues of pid {{ $labels.pid }} on {{ $labels.instance }}"

  - name: gtrace
    rules:
      - alert: GtraceLosingRecords
        expr: rate(gtrace_lost_records_total[5m]) > 0.01 * rate(gtrace_records_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "gtrace loses over 1% of its records on {{ $labels.instance }}: raise --buffer"

      - alert: GtraceDumpFailed
        expr: increase(gtrace_dump_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "gtrace could not write a dump on {{ $labels.instance }}: its log says why"

      - alert: GtraceDown
        expr: up{job="gtrace"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gtrace does not answer on {{ $labels.instance }}"
