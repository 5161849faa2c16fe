# Prometheus alert rules. After changing them: promtool test rules deploy/alerts_test.yml
# They hold for any scrape interval up to Prometheus's default, a minute.
groups:
  - name: emitscope
    rules:
      - alert: EmitscopeSamplesLost
        expr: increase(emitscope_samples_total{state="lost"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Samples are not reaching {{ $labels.instance }}: check the receivers and their network."

      - alert: EmitscopeSamplesShed
        expr: increase(emitscope_samples_total{state="shed"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has left samples unanalysed: it is overloaded, or was restarted."

      - alert: EmitscopeLatencyHigh
        expr: histogram_quantile(0.99, rate(emitscope_frame_latency_seconds_bucket[3m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the results of {{ $labels.instance }} take more than a second."

      - alert: EmitscopeSourceSilent
        expr: emitscope_source_messages_total == emitscope_source_messages_total offset 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has had no samples from {{ $labels.source }} for two minutes."

      # One source may carry many receivers' streams. A stream that ended on purpose is dropped after an hour.
      - alert: EmitscopeStreamSilent
        expr: |
          last_over_time(emitscope_stream_samples_total[1h]) == last_over_time(emitscope_stream_samples_total[1h] offset 2m)
            and changes(emitscope_stream_samples_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Stream {{ $labels.stream }} of {{ $labels.instance }} has stopped."

      - alert: EmitscopeStageDead
        expr: sum without (state) (emitscope_health{state=~"stalled|restarting"}) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The stages of {{ $labels.instance }} are stalled, or cannot be restarted."

      - alert: EmitscopeStageRestarted
        expr: increase(emitscope_restarts_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A stage of {{ $labels.instance }} {{ $labels.cause }} and was restarted."

      - alert: EmitscopeDown
        expr: up{job="emitscope"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
