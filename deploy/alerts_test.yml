rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: Loss fires when it happens, and clears
    interval: 1m
    input_series:
      - series: 'emitscope_samples_total{instance="a", state="lost"}'
        values: 0x9 500x30
      - series: 'emitscope_samples_total{instance="a", state="shed"}'
        values: 70x15 90x24
      - series: 'emitscope_samples_total{instance="a", state="received"}'
        values: 0+1000x40
    alert_rule_test:
      - {eval_time: 9m, alertname: EmitscopeSamplesLost}
      - eval_time: 10m
        alertname: EmitscopeSamplesLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: lost}
            exp_annotations: {summary: "Samples are not reaching a: check the receivers and their network."}
      - {eval_time: 16m, alertname: EmitscopeSamplesLost}
      - {eval_time: 15m, alertname: EmitscopeSamplesShed}
      - eval_time: 16m
        alertname: EmitscopeSamplesShed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: shed}
            exp_annotations: {summary: "a has left samples unanalysed: it is overloaded, or was restarted."}

  - name: Latency fires for the slow pipeline alone
    interval: 1m
    input_series:
      - series: 'emitscope_frame_latency_seconds_bucket{instance="slow", le="1.0"}'
        values: 0+950x20
      - series: 'emitscope_frame_latency_seconds_bucket{instance="slow", le="2.5"}'
        values: 0+1000x20
      - series: 'emitscope_frame_latency_seconds_bucket{instance="slow", le="+Inf"}'
        values: 0+1000x20
      - series: 'emitscope_frame_latency_seconds_bucket{instance="quick", le="1.0"}'
        values: 0+999x20
      - series: 'emitscope_frame_latency_seconds_bucket{instance="quick", le="2.5"}'
        values: 0+1000x20
      - series: 'emitscope_frame_latency_seconds_bucket{instance="quick", le="+Inf"}'
        values: 0+1000x20
      - series: 'emitscope_frame_latency_seconds_bucket{instance="idle", le="1.0"}'
        values: 5x20
      - series: 'emitscope_frame_latency_seconds_bucket{instance="idle", le="+Inf"}'
        values: 9x20
    alert_rule_test:
      - {eval_time: 4m, alertname: EmitscopeLatencyHigh}
      - eval_time: 8m
        alertname: EmitscopeLatencyHigh
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: "Over 1% of the results of slow take more than a second."}

  - name: One silent source among busy ones, and one that never spoke
    interval: 15s
    input_series:
      - series: 'emitscope_source_messages_total{instance="a", source="busy"}'
        values: 0+50x40
      - series: 'emitscope_source_messages_total{instance="a", source="stops"}'
        values: 0+50x20 1000x20
      - series: 'emitscope_source_messages_total{instance="a", source="never"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 30s, alertname: EmitscopeSourceSilent}
      - eval_time: 6m
        alertname: EmitscopeSourceSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: never}
            exp_annotations: {summary: "a has had no samples from never for two minutes."}
      - eval_time: 8m
        alertname: EmitscopeSourceSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: never}
            exp_annotations: {summary: "a has had no samples from never for two minutes."}
          - exp_labels: {severity: critical, instance: a, source: stops}
            exp_annotations: {summary: "a has had no samples from stops for two minutes."}

  - name: A stream that stops fires for an hour, even once the pipeline has forgotten it
    interval: 15s
    input_series:
      - series: 'emitscope_stream_samples_total{instance="a", stream="busy"}'
        values: 0+50x300
      - series: 'emitscope_stream_samples_total{instance="a", stream="stays"}'
        values: 0+50x20 1000x280
      - series: 'emitscope_stream_samples_total{instance="a", stream="goes"}'
        values: 0+50x20 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: EmitscopeStreamSilent}
      - eval_time: 30m
        alertname: EmitscopeStreamSilent
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: stays}
            exp_annotations: {summary: "Stream stays of a has stopped."}
          - exp_labels: {severity: warning, instance: a, stream: goes}
            exp_annotations: {summary: "Stream goes of a has stopped."}
      - {eval_time: 70m, alertname: EmitscopeStreamSilent}

  - name: A quick restart warns, and a stage that stays dead is critical
    interval: 15s
    input_series:
      - series: 'emitscope_health{instance="a", state="restarting"}'
        values: 0x3 1 0x7 1 0 1 0 1 0
      - series: 'emitscope_health{instance="a", state="stalled"}'
        values: 0x13 1 0 1 0 1
      - series: 'emitscope_health{instance="a", state="idle"}'
        values: 1x3 0 1x7 0x5
      - series: 'emitscope_restarts_total{instance="a", cause="hung"}'
        values: 0x3 1x20
    alert_rule_test:
      - {eval_time: 45s, alertname: EmitscopeStageRestarted}
      - {eval_time: 90s, alertname: EmitscopeStageDead}
      - eval_time: 90s
        alertname: EmitscopeStageRestarted
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cause: hung}
            exp_annotations: {summary: "A stage of a hung and was restarted."}
      - eval_time: 4m
        alertname: EmitscopeStageDead
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The stages of a are stalled, or cannot be restarted."}

  - name: A pipeline that is gone
    interval: 15s
    input_series:
      - series: 'up{instance="a", job="emitscope"}'
        values: 1x3 0x9
      - series: 'up{instance="b", job="other"}'
        values: 0x13
    alert_rule_test:
      - {eval_time: 1m, alertname: EmitscopeDown}
      - eval_time: 2m
        alertname: EmitscopeDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, job: emitscope}
            exp_annotations: {summary: "a does not answer."}

  - name: With a scrape a minute, between evaluations, only what has stopped is silent
    interval: 30s
    input_series:
      - series: 'emitscope_stream_samples_total{instance="a", stream="busy"}'
        values: _ 1 _ 2 _ 3 _ 4 _ 5 _ 6 _ 7 _ 8
      - series: 'emitscope_stream_samples_total{instance="a", stream="new"}'
        values: _x11 1 _ 2 _ 3
      - series: 'emitscope_stream_samples_total{instance="a", stream="stops"}'
        values: _ 1 _ 2 _ 3 _ 4 _ 4 _ 4 _ 4 _ 4
      - series: 'emitscope_source_messages_total{instance="a", source="busy"}'
        values: _ 1 _ 2 _ 3 _ 4 _ 5 _ 6 _ 7 _ 8
      - series: 'emitscope_source_messages_total{instance="a", source="stops"}'
        values: _ 1 _ 2 _ 3 _ 4 _ 4 _ 4 _ 4 _ 4
    alert_rule_test:
      - {eval_time: 5m, alertname: EmitscopeStreamSilent}
      - {eval_time: 5m, alertname: EmitscopeSourceSilent}
      - eval_time: 7m
        alertname: EmitscopeStreamSilent
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: stops}
            exp_annotations: {summary: "Stream stops of a has stopped."}
      - eval_time: 7m
        alertname: EmitscopeSourceSilent
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, source: stops}
            exp_annotations: {summary: "a has had no samples from stops for two minutes."}
