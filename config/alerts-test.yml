# For `promtool test rules`. In each case host "a" has the fault, and the others must not be blamed for it.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="textond",instance="a"}', values: 0x10}
      - {series: 'up{job="textond",instance="b"}', values: 1x10}
    alert_rule_test:
      - alertname: TextondDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical, job: textond}
            exp_annotations: {summary: "textond on a does not answer"}

  - interval: 1m
    input_series:
      - {series: 'textond_ready{instance="a"}', values: 0x12}
      - {series: 'textond_ready{instance="b"}', values: 0x3 1x9}
    alert_rule_test:
      - alertname: TextondNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "textond on a is running but serves no frames"}

  - interval: 1m
    input_series:
      - {series: 'textond_camera_status{instance="a",camera="drive",status="silent"}', values: 1x10}
      - {series: 'textond_camera_configured{instance="a",camera="drive"}', values: 1x10}
      - {series: 'textond_camera_status{instance="b",camera="drive",status="silent"}', values: 1x10}
      - {series: 'textond_camera_configured{instance="b",camera="drive"}', values: 0x10}
      - {series: 'textond_camera_status{instance="c",camera="drive",status="silent"}', values: 0x10}
      - {series: 'textond_camera_configured{instance="c",camera="drive"}', values: 1x10}
    alert_rule_test:
      - alertname: TextondCameraSilent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical, camera: drive, status: silent}
            exp_annotations: {summary: "Camera drive on a sends no usable frames"}

  - interval: 1m
    input_series:
      - {series: 'textond_camera_status{instance="a",camera="drive",status="frozen"}', values: 1x10}
      - {series: 'textond_camera_status{instance="b",camera="drive",status="frozen"}', values: 0x10}
    alert_rule_test:
      - alertname: TextondCameraFrozen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical, camera: drive, status: frozen}
            exp_annotations: {summary: "Camera drive on a sends only one picture"}

  - interval: 1m
    input_series:
      - {series: 'textond_camera_status{instance="a",camera="drive",status="unfamiliar"}', values: 1x15}
      - {series: 'textond_camera_status{instance="b",camera="drive",status="unfamiliar"}', values: 0x8 1x7}
    alert_rule_test:
      - alertname: TextondCameraUnfamiliar
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, camera: drive, status: unfamiliar}
            exp_annotations: {summary: "Camera drive on a sends frames that its model cannot be trusted on"}

  - interval: 1m
    input_series:
      - {series: 'textond_camera_teacher_age_seconds{instance="a",camera="drive"}', values: 200x15}
      - {series: 'textond_camera_last_frame_timestamp_seconds{instance="a",camera="drive"}', values: 0+60x15}
      - {series: 'textond_camera_teacher_age_seconds{instance="b",camera="drive"}', values: 200+60x15}
      - {series: 'textond_camera_last_frame_timestamp_seconds{instance="b",camera="drive"}', values: -200x15}
    alert_rule_test:
      - alertname: TextondTeacherBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, camera: drive}
            exp_annotations: {summary: "Camera drive on a is seldom checked by its teacher"}

  - interval: 1m
    input_series:
      - {series: 'textond_frames_rejected_total{instance="a",camera="drive",reason="bad_length"}', values: 0+5x20}
      - {series: 'textond_frames_rejected_total{instance="b",camera="drive",reason="bad_length"}', values: 0 1x20}
    alert_rule_test:
      - alertname: TextondFramesRejected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, camera: drive, reason: bad_length}
            exp_annotations: {summary: "a keeps rejecting frames: bad_length"}

  - interval: 1m
    input_series:
      - {series: 'textond_frames_received_total{instance="a",camera="drive"}', values: 0+100x20}
      - {series: 'textond_frames_dropped_total{instance="a",camera="drive",reason="superseded"}', values: 0+60x20}
      - {series: 'textond_frames_received_total{instance="b",camera="drive"}', values: 0+1000x20}
      - {series: 'textond_frames_dropped_total{instance="b",camera="drive",reason="superseded"}', values: 0+60x20}
    alert_rule_test:
      - alertname: TextondOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a drops most of its frames"}

  - interval: 1m
    input_series:
      - {series: 'textond_frame_age_seconds_bucket{instance="a",le="1.0"}', values: 0+5x20}
      - {series: 'textond_frame_age_seconds_bucket{instance="a",le="2.0"}', values: 0+10x20}
      - {series: 'textond_frame_age_seconds_bucket{instance="a",le="+Inf"}', values: 0+10x20}
      - {series: 'textond_frame_age_seconds_bucket{instance="b",le="1.0"}', values: 0+9000x20}
      - {series: 'textond_frame_age_seconds_bucket{instance="b",le="2.0"}', values: 0+9000x20}
      - {series: 'textond_frame_age_seconds_bucket{instance="b",le="+Inf"}', values: 0+9000x20}
    alert_rule_test:
      - alertname: TextondSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Results on a come over a second late"}

  - interval: 1m
    input_series:
      - {series: 'textond_requests_total{instance="a",outcome="busy"}', values: 0+3x20}
      - {series: 'textond_requests_total{instance="b",outcome="busy"}', values: 7x20}
    alert_rule_test:
      - alertname: TextondRequestsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The request queue on a keeps filling"}

  - interval: 1m
    input_series:
      - {series: 'textond_worker_restarts_total{instance="a",reason="died"}', values: 0+1x10}
      - {series: 'textond_worker_restarts_total{instance="b",reason="died"}', values: 0x4 1x6}
    alert_rule_test:
      - alertname: TextondWorkersRestarting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Workers on a keep dying or getting stuck"}

  - interval: 1m
    input_series:
      - {series: 'textond_last_reload_successful{instance="a"}', values: 1 0x10}
      - {series: 'textond_last_reload_successful{instance="b"}', values: 0 1x10}
    alert_rule_test:
      - alertname: TextondReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a refused its new config or model, and would not survive a restart"}

  - interval: 1m
    input_series:
      - {series: 'textond_mqtt_connected{instance="a"}', values: 0x10}
      - {series: 'textond_mqtt_connected{instance="b"}', values: 1x6 0x4}
    alert_rule_test:
      - alertname: TextondMqttDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a cannot reach its MQTT broker"}
