"""`POST /webhooks/NAME`: Alertmanager, Grafana, PagerDuty, GitHub and named JSON hooks."""
