# Prometheus alert rules for `changelog status --format prometheus`. See docs/operations.md.
# After a change, run: promtool test rules alerts_test.yml
groups:
  - name: pg_changelog
    rules:
      - alert: ChangelogSlotLost
        expr: changelog_slot_lost == 1 or changelog_slot_exists == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Slot {{ $labels.slot }} is gone, invalidated or past its log"
          description: Changes are lost. Run capture once with --accept-gap.

      - alert: ChangelogSlotNearLimit
        expr: changelog_slot_room_bytes < changelog_slot_retained_bytes / 3
        labels: {severity: critical}
        annotations:
          summary: "Slot {{ $labels.slot }} has used three quarters of max_slot_wal_keep_size"
          description: Get capture going, or raise the limit before the slot is invalidated.

      - alert: ChangelogSlotRetainsWal
        expr: changelog_slot_retained_bytes > 5 * 1024 ^ 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Slot {{ $labels.slot }} keeps more than 5 GB of WAL"
          description: Capture is behind, or a long transaction holds the slot back.

      # The slot is idle while capture copies tables.
      - alert: ChangelogCaptureDown
        expr: >
          changelog_log_active == 0
          or (changelog_slot_active == 0 unless changelog_log_snapshot_pending == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Nothing reads slot {{ $labels.slot }}"
          description: The server keeps all WAL meanwhile. See capture's journal.

      - alert: ChangelogCaptureRetrying
        expr: changelog_log_retrying == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Capture of {{ $labels.log }} has been failing for five minutes"
          description: It keeps trying. changelog status names the cause.

      - alert: ChangelogCaptureBehind
        expr: changelog_slot_lag_seconds > 300 and changelog_slot_active == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Slot {{ $labels.slot }} is more than five minutes behind"
          description: Look for a very large transaction, or a slow disk under the log.

      - alert: ChangelogSnapshotSlow
        expr: changelog_log_snapshot_pending == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The snapshot of {{ $labels.log }} has not finished in six hours"
          description: See capture's journal for its progress.

      - alert: ChangelogRepairDue
        expr: changelog_log_repairs_due > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Copies that are built on {{ $labels.log }} differ from the source"
          description: Run changelog status, which names each table and the cause.

      - alert: ChangelogRepairsRepeat
        expr: changelog_log_repairs_repeated > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A table of {{ $labels.log }} is reloaded again and again"
          description: Run changelog status, which names the table and the lasting fix.

      - alert: ChangelogSubscriberLost
        expr: changelog_subscriber_lost == 1
        labels: {severity: critical}
        annotations:
          summary: "Subscriber {{ $labels.subscriber }} fell off the log, or is damaged"
          description: Move it with changelog subscribers, then resnapshot its tables.

      - alert: ChangelogTablesAside
        expr: changelog_subscriber_tables_aside > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "A table of subscriber {{ $labels.subscriber }} is set aside or incomplete"
          description: Run changelog status, which names the table and the cause.

      - alert: ChangelogSubscriberBehind
        expr: changelog_subscriber_lag_seconds > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Subscriber {{ $labels.subscriber }} is more than an hour behind"
          description: The log keeps what it has not read. Restart its consumer, or remove it.

      - alert: ChangelogStatusUnknown
        expr: >
          changelog_status_up == 0
          or time() - changelog_status_timestamp_seconds > 300
          or absent(changelog_status_up)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: changelog status is failing or not running
          description: The other alerts are blind meanwhile. Run changelog status by hand.
