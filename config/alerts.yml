# Alert rules for Prometheus, on the metrics of `poolctl metrics --output`. Name this file under
# `rule_files`. The waits and thresholds are starting points.
groups:
  - name: poold
    rules:
      # A textfile collector goes on serving the last file after the daemon has gone.
      - alert: PooldMetricsStale
        expr: time() - poold_metrics_timestamp_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: poold on {{ $labels.instance }} has given no metrics for 10 minutes

      - alert: PooldFailing
        expr: poold_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: poold on {{ $labels.instance }} cannot write its store, and starts nothing

      - alert: PooldDiskLow
        expr: poold_disk_low == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: poold on {{ $labels.instance }} takes no job, since its disk is nearly full

      - alert: PooldNoticesFailing
        expr: poold_notices_failing > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Notices from poold on {{ $labels.instance }} do not get through

      - alert: PooldScheduleFailed
        expr: poold_schedule_last_run_succeeded == 0
        labels: {severity: warning}
        annotations:
          summary: The last run of {{ $labels.schedule }} did not succeed

      - alert: PooldScheduleHalted
        expr: poold_schedule_state{state=~"stopped|suspended"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.schedule }} is {{ $labels.state }}, and makes no runs"

      - alert: PooldScheduleStuck
        expr: poold_schedule_unfinished_run_seconds > 12 * 3600
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.schedule }} has not ended in 12 hours

      - alert: PooldScheduleMissedRuns
        expr: increase(poold_schedule_missed_runs_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.schedule }} has missed runs in the last hour"
