# promtool test rules alerts_test.yml. The series are made up: node a has every trouble, and node b's are too slight.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gtrace_hang_info{instance="a",cause="never_arrived",at_fault="rank 2"}', values: 1x20}
      - {series: 'gtrace_processes{instance="a"}', values: 4x20}
      - {series: 'gtrace_processes{instance="b"}', values: 4x20}
      - {series: 'gtrace_straggler{instance="a",rank="2",cause="gc"}', values: 1x8 stale 1x10}
      - {series: 'gtrace_straggler{instance="b",rank="6",cause="gc"}', values: _x16 1x2 stale}
      - {series: 'gtrace_kfd_seconds_total{instance="a",pid="7",event="queue_eviction",trigger="svm"}', values: 0+2x20}
      - {series: 'gtrace_kfd_seconds_total{instance="a",pid="7",event="queue_eviction",trigger="ttm"}', values: 0+2x20}
      - {series: 'gtrace_kfd_seconds_total{instance="b",pid="7",event="queue_eviction",trigger="svm"}', values: 0+2x20}
      - {series: 'gtrace_kfd_seconds_total{instance="b",pid="7",event="migrate",trigger="prefetch"}', values: 0+30x20}
      - {series: 'gtrace_records_total{instance="a"}', values: 0+1000x20}
      - {series: 'gtrace_records_total{instance="b"}', values: 0+1000x20}
      - {series: 'gtrace_lost_records_total{instance="a"}', values: 0+50x20}
      - {series: 'gtrace_lost_records_total{instance="b"}', values: 0+5x20}
      - {series: 'gtrace_dump_failures_total{instance="a",reason="stall"}', values: 0x15 1x4}
      - {series: 'gtrace_dump_failures_total{instance="b",reason="stall"}', values: 0 1x19}
      - {series: 'up{job="gtrace",instance="a"}', values: 1x10 0x9}
      - {series: 'up{job="gtrace",instance="b"}', values: 1x18 0x1}
    alert_rule_test:
      - eval_time: 20m
        alertname: GPUJobHung
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, cause: never_arrived, at_fault: rank 2}
            exp_annotations:
              summary: "A job hangs on a: never_arrived, rank 2"
              description: Give the latest dump of each of its nodes to gtrace report.
      - eval_time: 20m
        alertname: GPURankStraggling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, rank: "2", cause: gc}
            exp_annotations: {summary: "Rank 2 on a holds up its job: gc"}
      - eval_time: 20m
        alertname: GPUQueuesEvicted
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pid: "7", event: queue_eviction}
            exp_annotations: {summary: "AMD's driver keeps stopping the queues of pid 7 on a"}
      - eval_time: 20m
        alertname: GtraceLosingRecords
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "gtrace loses over 1% of its records on a: raise --buffer"}
      - eval_time: 20m
        alertname: GtraceDumpFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: stall}
            exp_annotations: {summary: "gtrace could not write a dump on a: its log says why"}
      - eval_time: 20m
        alertname: GtraceDown
        exp_alerts:
          - exp_labels: {severity: warning, job: gtrace, instance: a}
            exp_annotations: {summary: "gtrace does not answer on a"}
