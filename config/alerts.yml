# Alert rules for textond. After an edit, run: promtool test rules alerts-test.yml
groups:
  - name: textond
    rules:
      - alert: TextondDown
        expr: up{job="textond"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "textond on {{ $labels.instance }} does not answer"

      - alert: TextondNotReady
        expr: textond_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "textond on {{ $labels.instance }} is running but serves no frames"

      - alert: TextondCameraSilent
        expr: textond_camera_status{status="silent"} == 1 and ignoring (status) textond_camera_configured == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} on {{ $labels.instance }} sends no usable frames"

      - alert: TextondCameraFrozen
        expr: textond_camera_status{status="frozen"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} on {{ $labels.instance }} sends only one picture"

      # By now its rules have stopped working. If it fires every night, label some night pictures.
      - alert: TextondCameraUnfamiliar
        expr: textond_camera_status{status="unfamiliar"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} on {{ $labels.instance }} sends frames that its model cannot be trusted on"

      # A silent or slow camera's check is as old as its picture, so this counts from the last frame.
      - alert: TextondTeacherBehind
        expr: textond_camera_teacher_age_seconds - (time() - textond_camera_last_frame_timestamp_seconds) > 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} on {{ $labels.instance }} is seldom checked by its teacher"

      - alert: TextondFramesRejected
        expr: sum by (instance, camera, reason) (rate(textond_frames_rejected_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps rejecting frames: {{ $labels.reason }}"

      - alert: TextondOverloaded
        expr: >
          sum by (instance) (rate(textond_frames_dropped_total[5m]))
          / sum by (instance) (rate(textond_frames_received_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops most of its frames"

      - alert: TextondSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(textond_frame_age_seconds_bucket[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Results on {{ $labels.instance }} come over a second late"

      - alert: TextondRequestsRefused
        expr: sum by (instance) (rate(textond_requests_total{outcome="busy"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The request queue on {{ $labels.instance }} keeps filling"

      - alert: TextondWorkersRestarting
        expr: sum by (instance) (increase(textond_worker_restarts_total[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: "Workers on {{ $labels.instance }} keep dying or getting stuck"

      - alert: TextondReloadFailed
        expr: textond_last_reload_successful == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new config or model, and would not survive a restart"

      - alert: TextondMqttDown
        expr: textond_mqtt_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its MQTT broker"
