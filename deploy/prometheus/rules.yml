# Every process reports the same queue gauges, hence `max`. `namespace` is the label that Kubernetes
# discovery adds; it keeps several bots apart, and may be absent. docs/operations.md says what to do.
groups:
  - name: moonbus
    rules:
      # The slots that the work needs. Events behind another of their thread are left out, since more workers would
      # not help them. Normal work may use only three quarters of the slots, so alone it needs a third more.
      - record: namespace:moonbus_runnable_events:sum
        expr: |
          (
            (
              sum by (namespace) (max by (namespace, state) (moonbus_queued_events{state=~"inbox|ready|running"} >= 0))
              - sum by (namespace) (max by (namespace, state) (moonbus_class_events{class="urgent"} >= 0))
            ) * 4 / 3
            > sum by (namespace) (max by (namespace, state) (moonbus_queued_events{state=~"inbox|ready|running"} >= 0))
          )
          or sum by (namespace) (max by (namespace, state) (moonbus_queued_events{state=~"inbox|ready|running"} >= 0))

      - alert: MoonbusPeopleWaiting
        expr: max by (namespace) (moonbus_class_oldest_waiting_seconds{class="urgent"} >= 0) > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Questions or alerts wait over 10 s for a worker.

      - alert: MoonbusAbsent
        expr: absent(moonbus_redis_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No moonbus process is being scraped.

      - alert: MoonbusRedisDown
        expr: min by (namespace) (moonbus_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A moonbus process cannot reach Redis.

      - alert: MoonbusNoWorkers
        expr: max by (namespace) (moonbus_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is running, so nothing is answered.

      - alert: MoonbusEventsRefused
        expr: sum by (namespace) (increase(moonbus_deliveries_total{outcome="503"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gateway is turning events away.

      - alert: MoonbusEventsWaiting
        expr: max by (namespace) (moonbus_oldest_waiting_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events wait over a minute for a worker.

      - alert: MoonbusBacklogNearLimit
        expr: max by (namespace) (moonbus_backlog_events / moonbus_backlog_limit_events) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backlog is over 80% of its limit.

      - alert: MoonbusRunStuck
        expr: max by (namespace) (moonbus_oldest_running_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One event has held its thread for over half an hour.

      - alert: MoonbusDeadLetters
        expr: max by (namespace) (moonbus_dead_letters_waiting) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Dead letters are waiting.

      - alert: MoonbusWorkersDying
        expr: sum by (namespace) (increase(moonbus_takeovers_total[10m])) > 0
        for: 15m  # longer than the window, so one crash does not fire it
        labels: {severity: warning}
        annotations:
          summary: Workers keep dying or freezing with runs in flight.

      - alert: MoonbusModelFailing
        expr: |
          sum by (namespace, provider) (rate(moonbus_model_requests_total{outcome!~"ok|cancelled"}[10m]))
            / sum by (namespace, provider) (rate(moonbus_model_requests_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the requests to {{ $labels.provider }} fail.

      - alert: MoonbusSlackFailing
        expr: |
          sum by (namespace) (rate(moonbus_slack_calls_total{outcome!="ok"}[10m]))
            / sum by (namespace) (rate(moonbus_slack_calls_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the calls to Slack fail.

      - alert: MoonbusLuaBusy
        expr: max by (namespace) (rate(moonbus_lua_mutex_held_seconds_total[5m])) > 0.7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A worker spends over 70% of its time in Lua.
