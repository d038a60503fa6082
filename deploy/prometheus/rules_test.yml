# promtool test rules deploy/prometheus/rules_test.yml
# Each alert is asked twice: when it must be quiet, and when it must fire. Samples are a minute apart.
rule_files: [rules.yml]

tests:
  - name: the last process goes
    interval: 1m
    input_series:
      - {series: 'moonbus_redis_up', values: 1x10 stale}
    alert_rule_test:
      - {alertname: MoonbusAbsent, eval_time: 14m}
      - alertname: MoonbusAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No moonbus process is being scraped.

  - name: one process loses Redis for a moment, then for good
    interval: 1m
    input_series:
      - {series: 'moonbus_redis_up{instance="a"}', values: 1x20}
      - {series: 'moonbus_redis_up{instance="b"}', values: 1 0 1 1 1 0x15}
    alert_rule_test:
      - {alertname: MoonbusRedisDown, eval_time: 2m}
      - alertname: MoonbusRedisDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A moonbus process cannot reach Redis.

  - name: an unknown count is not zero
    interval: 1m
    input_series:
      - {series: 'moonbus_workers', values: 2 NaN NaN NaN NaN NaN 0x10}
    alert_rule_test:
      - {alertname: MoonbusNoWorkers, eval_time: 5m}
      - alertname: MoonbusNoWorkers
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is running, so nothing is answered.

  - name: bad signatures do not count, a full bus does
    interval: 1m
    input_series:
      - {series: 'moonbus_deliveries_total{outcome="401"}', values: 0+5x20}
      - {series: 'moonbus_deliveries_total{outcome="503"}', values: 0x10 1+3x10}
    alert_rule_test:
      - {alertname: MoonbusEventsRefused, eval_time: 9m}
      - alertname: MoonbusEventsRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The gateway is turning events away.

  - name: a burst passes, a jam stays
    interval: 1m
    input_series:
      - {series: 'moonbus_oldest_waiting_seconds', values: 0 70 90 0 0 0 0 0 70+60x10}
    alert_rule_test:
      - {alertname: MoonbusEventsWaiting, eval_time: 7m}
      - alertname: MoonbusEventsWaiting
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Events wait over a minute for a worker.

  - name: the backlog grows
    interval: 1m
    input_series:
      - {series: 'moonbus_backlog_events', values: 0+50x30}
      - {series: 'moonbus_backlog_limit_events', values: 1000x30}
    alert_rule_test:
      - {alertname: MoonbusBacklogNearLimit, eval_time: 16m}
      - alertname: MoonbusBacklogNearLimit
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The backlog is over 80% of its limit.

  - name: one event runs on and on
    interval: 1m
    input_series:
      - {series: 'moonbus_oldest_running_seconds', values: 0+60x40}
    alert_rule_test:
      - {alertname: MoonbusRunStuck, eval_time: 30m}
      - alertname: MoonbusRunStuck
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: One event has held its thread for over half an hour.

  - name: a letter is dealt with at once, the next is not
    interval: 1m
    input_series:
      - {series: 'moonbus_dead_letters_waiting', values: 0 1 1 0 0 0 0 0 1x10}
    alert_rule_test:
      - {alertname: MoonbusDeadLetters, eval_time: 7m}
      - alertname: MoonbusDeadLetters
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Dead letters are waiting.

  - name: one crash, then one every minute
    interval: 1m
    input_series:
      - {series: 'moonbus_takeovers_total', values: 0 0 40x28 41+1x30}
    alert_rule_test:
      - {alertname: MoonbusWorkersDying, eval_time: 18m}
      - alertname: MoonbusWorkersDying
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Workers keep dying or freezing with runs in flight.

  - name: stops by users do not count, failures do
    interval: 1m
    input_series:
      - {series: 'moonbus_model_requests_total{provider="openai",outcome="ok"}', values: 0+4x50}
      - {series: 'moonbus_model_requests_total{provider="openai",outcome="cancelled"}', values: 0+4x50}
      - {series: 'moonbus_model_requests_total{provider="openai",outcome="model"}', values: 0x20 9+9x30}
    alert_rule_test:
      - {alertname: MoonbusModelFailing, eval_time: 20m}
      - alertname: MoonbusModelFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, provider: openai}
            exp_annotations:
              summary: Over a quarter of the requests to openai fail.

  - name: a few refusals, then an outage
    interval: 1m
    input_series:
      - {series: 'moonbus_slack_calls_total{outcome="ok"}', values: 0+10x50}
      - {series: 'moonbus_slack_calls_total{outcome="refused"}', values: 0+1x50}
      - {series: 'moonbus_slack_calls_total{outcome="unavailable"}', values: 0x20 20+20x30}
    alert_rule_test:
      - {alertname: MoonbusSlackFailing, eval_time: 20m}
      - alertname: MoonbusSlackFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over a quarter of the calls to Slack fail.

  - name: two half-busy workers, then a full one
    interval: 1m
    input_series:
      - {series: 'moonbus_lua_mutex_held_seconds_total{instance="a"}', values: 0+30x50}
      - {series: 'moonbus_lua_mutex_held_seconds_total{instance="b"}', values: 0+30x20 655+55x30}
    alert_rule_test:
      - {alertname: MoonbusLuaBusy, eval_time: 20m}
      - alertname: MoonbusLuaBusy
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A worker spends over 70% of its time in Lua.

  - name: people who wait for a worker are an alert, and other work is not
    interval: 1m
    input_series:
      - {series: 'moonbus_class_oldest_waiting_seconds{class="normal"}', values: "60x6"}
      - {series: 'moonbus_class_oldest_waiting_seconds{class="urgent"}', values: "0 0 0 20 20 20"}
    alert_rule_test:
      - {eval_time: 2m, alertname: MoonbusPeopleWaiting}
      - eval_time: 5m
        alertname: MoonbusPeopleWaiting
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Questions or alerts wait over 10 s for a worker.

  - name: normal work needs a third more slots, unless urgent work fills those that are kept for it
    interval: 1m
    input_series:
      - {series: 'moonbus_queued_events{state="running"}', values: "33 60"}
      - {series: 'moonbus_class_events{class="urgent",state="running"}', values: "3 30"}
    promql_expr_test:
      - expr: namespace:moonbus_runnable_events:sum
        eval_time: 0m
        exp_samples:
          - {labels: "namespace:moonbus_runnable_events:sum", value: 40}
      - expr: namespace:moonbus_runnable_events:sum
        eval_time: 1m
        exp_samples:
          - {labels: "namespace:moonbus_runnable_events:sum", value: 60}

  - name: runnable events are counted once, however many processes report them
    interval: 1m
    input_series:
      - {series: 'moonbus_queued_events{instance="a",state="ready"}', values: "30"}
      - {series: 'moonbus_queued_events{instance="b",state="ready"}', values: "30"}
      - {series: 'moonbus_queued_events{instance="c",state="inbox"}', values: NaN}
      - {series: 'moonbus_queued_events{instance="a",state="running"}', values: "5"}
      - {series: 'moonbus_queued_events{instance="a",state="behind"}', values: "900"}
    promql_expr_test:
      - expr: namespace:moonbus_runnable_events:sum
        eval_time: 0m
        exp_samples:
          - {labels: "namespace:moonbus_runnable_events:sum", value: 35}
