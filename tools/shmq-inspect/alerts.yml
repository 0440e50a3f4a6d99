# Example alerts on the metrics of `shmq-inspect --prometheus`. Fit the times to your workload.
groups:
  - name: shmq
    rules:
      - alert: ShmqLagGrowing
        expr: deriv(shmq_group_lag[10m]) > 0 and shmq_group_oldest_age_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} of {{ $labels.queue }} is falling behind.

      - alert: ShmqDeadLetters
        expr: shmq_group_messages{state="dead"} > 0
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} of {{ $labels.queue }} has dead letters.

      - alert: ShmqNoConsumer
        expr: shmq_group_lag > 0 and shmq_group_consumers == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nobody consumes group {{ $labels.group }} of {{ $labels.queue }}.

      - alert: ShmqSendsFailing
        expr: shmq_full + shmq_write_failing > 0
        labels: {severity: critical}
        annotations:
          summary: Sends to {{ $labels.queue }} are failing.
