rule_files: [rules.yml]
evaluation_interval: 5m
tests:
  - interval: 1m
    input_series:
      # a generates 10 tok/s of 400, and b 200.
      - {series: 'tacho_tokens_total{instance="a",upstream="u",model="m",kind="completion"}', values: 0+600x3000}
      - {series: 'tacho_tokens_total{instance="a",upstream="u",model="m",kind="prompt"}', values: 0+90000x3000}
      - {series: 'tacho_tokens_total{instance="b",upstream="u",model="m",kind="completion"}', values: 0+12000x3000}
      - {series: 'tacho_capability_tokens_per_second{instance="a",upstream="u",model="m"}', values: 400+0x3000}
      - {series: 'tacho_capability_tokens_per_second{instance="b",upstream="u",model="m"}', values: 400+0x3000}
    alert_rule_test:
      - eval_time: 2d
        alertname: TachoLowUtilization
        exp_alerts:
          - exp_labels: {severity: info, instance: a, upstream: u}
            exp_annotations: {summary: a generates 2.5% of what it could.}
  - interval: 1m
    input_series:
      # It is watched for the last three hours of a day, at half of its capability.
      - {series: 'tacho_tokens_total{instance="a",upstream="u",model="m",kind="completion"}', values: _x1260 0+12000x180}
      - {series: 'tacho_capability_tokens_per_second{instance="a",upstream="u",model="m"}', values: _x1260 400+0x180}
    promql_expr_test:
      - eval_time: 1d
        expr: round(100 * upstream:tacho_real_utilization:rate1d)
        exp_samples:
          - {labels: '{instance="a",upstream="u"}', value: 50}
  - interval: 1m
    input_series:
      - {series: 'tacho_answers_total{instance="a",client="tight"}', values: 0+10x120}
      - {series: 'tacho_answers_total{instance="b",client="tight"}', values: 0+10x120}
      - {series: 'tacho_truncations_total{instance="a",client="tight"}', values: 0+2x120}
      - {series: 'tacho_answers_total{instance="a",client="rare"}', values: 0+0.1x120}
      - {series: 'tacho_truncations_total{instance="a",client="rare"}', values: 0+0.1x120}
      - {series: 'tacho_requests_total{instance="a",upstream="u",outcome="ok"}', values: 0+9x120}
      - {series: 'tacho_requests_total{instance="a",upstream="u",outcome="upstream_error"}', values: 0+1x120}
      - {series: 'tacho_recording{instance="a"}', values: 1+0x120}
      - {series: 'tacho_recording{instance="b"}', values: 0+0x120}
    alert_rule_test:
      - eval_time: 90m
        alertname: TachoAnswersCut
        exp_alerts:
          - exp_labels: {severity: warning, client: tight}
            exp_annotations: {summary: 10% of the answers to tight are cut. Run tacho report.}
      - eval_time: 90m
        alertname: TachoUpstreamErrors
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, upstream: u}
            exp_annotations: {summary: 10% of requests fail on a.}
      - eval_time: 90m
        alertname: TachoNotRecording
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: b cannot write its records. Traffic still flows; see its log.}
  - interval: 1m
    input_series:
      # a has not reached the store for an hour, and has begun to prune. b pruned long ago.
      - {series: 'tacho_central_lag_seconds{instance="a"}', values: 0+60x60}
      - {series: 'tacho_central_lag_seconds{instance="b"}', values: 2+0x60}
      - {series: 'tacho_central_pruned_records_total{instance="a"}', values: 0+0x50 10+10x10}
      - {series: 'tacho_central_pruned_records_total{instance="b"}', values: 70+0x60}
    alert_rule_test:
      - eval_time: 1h
        alertname: TachoCentralBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The central store is 1h 0m 0s behind a. See its /healthz.}
      - eval_time: 1h
        alertname: TachoPrunedUnsent
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a is pruning requests that the central store lacks. Raise its retention.}
