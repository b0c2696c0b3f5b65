# Prometheus rules for a fleet of tachos. rules_test.yml tests them.
groups:
  - name: tacho
    rules:
      - record: upstream:tacho_real_utilization:rate1d
        expr: |
          sum by (instance, upstream) (
            sum by (instance, upstream, model) (rate(tacho_tokens_total{kind="completion"}[1d]))
            / on (instance, upstream, model) tacho_capability_tokens_per_second
          )
          # rate() divides by the whole day, but time without a tacho is not idle time.
          / on (instance) group_left () (
            count_over_time(group by (instance) (tacho_recording or tacho_capability_tokens_per_second)[1d:1m])
            / scalar(count_over_time(vector(1)[1d:1m]))
          )
      - record: client:tacho_capped:rate1h
        expr: sum by (client) (rate(tacho_truncations_total[1h])) / sum by (client) (rate(tacho_answers_total[1h]))

      - alert: TachoAnswersCut
        expr: client:tacho_capped:rate1h > 0.05 and sum by (client) (increase(tacho_answers_total[1h])) >= 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers to {{ $labels.client }} are cut. Run tacho report."
      - alert: TachoLowUtilization
        expr: upstream:tacho_real_utilization:rate1d < 0.1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} generates {{ $value | humanizePercentage }} of what it could."
      - alert: TachoUpstreamErrors
        expr: |
          sum by (instance, upstream) (rate(tacho_requests_total{outcome="upstream_error"}[5m]))
          / sum by (instance, upstream) (rate(tacho_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail on {{ $labels.instance }}."
      - alert: TachoNotRecording
        expr: tacho_recording == 0 or increase(tacho_lost_records_total[10m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its records. Traffic still flows; see its log."
      - alert: TachoCentralBehind
        expr: tacho_central_lag_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The central store is {{ $value | humanizeDuration }} behind {{ $labels.instance }}. See its /healthz."
      - alert: TachoPrunedUnsent
        expr: increase(tacho_central_pruned_records_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is pruning requests that the central store lacks. Raise its retention."
