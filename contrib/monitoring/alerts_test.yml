# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy slot and a running snapshot raise nothing
    interval: 1m
    input_series:
      - {series: 'changelog_status_up{slot="a"}', values: 1x30}
      - {series: 'changelog_status_timestamp_seconds{slot="a"}', values: 0+60x30}
      - {series: 'changelog_slot_exists{slot="a"}', values: 1x30}
      - {series: 'changelog_slot_lost{slot="a"}', values: 0x30}
      - {series: 'changelog_slot_active{slot="a"}', values: 1x30}
      - {series: 'changelog_slot_lag_seconds{slot="a"}', values: 1x30}
      - {series: 'changelog_slot_retained_bytes{slot="a"}', values: 700x30}
      - {series: 'changelog_slot_room_bytes{slot="a"}', values: 300x30}
      - {series: 'changelog_slot_active{slot="b"}', values: 0x30}
      - {series: 'changelog_slot_lag_seconds{slot="b"}', values: 900x30}
      - {series: 'changelog_log_active{slot="b"}', values: 1x30}
      - {series: 'changelog_log_snapshot_pending{slot="b"}', values: 1x30}
      - {series: 'changelog_log_repairs_due{slot="a"}', values: 0x25 1x4}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'changelog_status_up{slot="a"}', values: 0x400}
      - {series: 'changelog_status_timestamp_seconds{slot="b"}', values: 0x400}
      - {series: 'changelog_slot_exists{slot="a"}', values: 0x400}
      - {series: 'changelog_slot_lost{slot="b"}', values: 1x400}
      - {series: 'changelog_slot_active{slot="a"}', values: 0x400}
      - {series: 'changelog_log_active{slot="b"}', values: 0x400}
      - {series: 'changelog_log_snapshot_pending{slot="b"}', values: 1x400}
      - {series: 'changelog_slot_active{slot="c"}', values: 1x400}
      - {series: 'changelog_slot_lag_seconds{slot="c"}', values: 900x400}
      - {series: 'changelog_slot_retained_bytes{slot="c"}', values: 8000000000x400}
      - {series: 'changelog_slot_room_bytes{slot="c"}', values: 2000000000x400}
      - {series: 'changelog_log_retrying{slot="c"}', values: 1x400}
      - {series: 'changelog_log_repairs_due{slot="c"}', values: 2x400}
      - {series: 'changelog_log_repairs_repeated{slot="c"}', values: 1x400}
      - {series: 'changelog_subscriber_lost{slot="c"}', values: 1x400}
      - {series: 'changelog_subscriber_lag_seconds{slot="c"}', values: 4000x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 390m
        exp_samples:
          - {labels: '{alertname="ChangelogSlotLost"}', value: 2}
          - {labels: '{alertname="ChangelogSlotNearLimit"}', value: 1}
          - {labels: '{alertname="ChangelogSlotRetainsWal"}', value: 1}
          - {labels: '{alertname="ChangelogCaptureDown"}', value: 2}
          - {labels: '{alertname="ChangelogCaptureRetrying"}', value: 1}
          - {labels: '{alertname="ChangelogCaptureBehind"}', value: 1}
          - {labels: '{alertname="ChangelogSnapshotSlow"}', value: 1}
          - {labels: '{alertname="ChangelogRepairDue"}', value: 1}
          - {labels: '{alertname="ChangelogRepairsRepeat"}', value: 1}
          - {labels: '{alertname="ChangelogSubscriberLost"}', value: 1}
          - {labels: '{alertname="ChangelogSubscriberBehind"}', value: 1}
          - {labels: '{alertname="ChangelogStatusUnknown"}', value: 2}
