# BOT is the absolute path of a folder that `moonbus init` wrote.
#   BOT=~/mybot docker compose -f deploy/compose.yaml up -d --build --scale worker=3
name: moonbus

x-moonbus: &moonbus
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file:
    - path: ${BOT:?set BOT to the folder that moonbus init wrote}/.env
      required: false
  environment:
    REDIS_URL: redis://redis:6379
    PORT: "3000"
    MOONBUS_HOST: 0.0.0.0
    MOONBUS_CONSOLE_HOST: 0.0.0.0
    MOONBUS_METRICS_PORT: "9464"
  volumes:
    - type: bind
      source: ${BOT:?set BOT to the folder that moonbus init wrote}/handlers
      target: /bot/handlers
      read_only: true
    - type: bind
      source: ${BOT:?set BOT to the folder that moonbus init wrote}/moonbus.toml
      target: /bot/moonbus.toml
      read_only: true
  depends_on:
    redis:
      condition: service_healthy
  init: true  # reaps what MCP servers and tools leave behind
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s  # a worker needs up to 25
  restart: unless-stopped

services:
  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 12
    restart: unless-stopped

  gateway:
    <<: *moonbus
    command: [gateway]
    ports: ["127.0.0.1:3000:3000"]  # for a proxy that does TLS; Socket Mode needs none

  worker:
    <<: *moonbus
    command: [worker]
    deploy:
      replicas: 2

  console:
    <<: *moonbus
    command: [console]  # without MOONBUS_CONSOLE_TOKEN in .env, its log has the link
    ports: ["127.0.0.1:9470:9470"]

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

volumes:
  redis:
  prometheus:
