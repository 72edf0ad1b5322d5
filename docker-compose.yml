# PostgreSQL, Temporal, its Web UI and workers. See docs/servers.md.
name: coppice

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh]
  volumes:
    - ./deploy:/deploy:ro
  restart: on-failure:10

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: coppice
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-coppice}
      POSTGRES_DB: coppice
    command: [postgres, -c, max_connections=300]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, '5432', -U, coppice]
      interval: 2s
      retries: 60
    restart: unless-stopped

  temporal-schema:
    <<: *temporal-job
    command: [/deploy/temporal-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: coppice
      SQL_PASSWORD: *password
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: coppice
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic-config.yaml
    volumes:
      - ./deploy/dynamic-config.yaml:/etc/temporal/dynamic-config.yaml:ro
    ports:
      - 127.0.0.1:${COPPICE_PORT:-7233}:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 2s
      retries: 60
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    restart: unless-stopped

  temporal-namespace:
    <<: *temporal-job
    command: [/deploy/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: { condition: service_healthy }

  ui:
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:${COPPICE_UI_PORT:-8233}:8080
    healthcheck:
      test: [CMD, curl, --fail, --silent, 'http://127.0.0.1:8080/healthz']
      interval: 2s
      retries: 60
    depends_on:
      temporal: { condition: service_healthy }
    restart: unless-stopped

  worker:
    build: { context: ., dockerfile: deploy/Dockerfile }
    command: [node, dist/cli/main.js, worker, examples/audit/agents.ts]
    init: true
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      COPPICE_STORE: postgres://coppice@postgres:5432/coppice
      PGPASSWORD: *password
    env_file:
      - { path: .env, required: false }
    healthcheck:
      test: [CMD, node, deploy/worker-health.js]
      interval: 30s
      start_period: 60s
    stop_grace_period: 30s
    depends_on:
      postgres: { condition: service_healthy }
      temporal-namespace: { condition: service_completed_successfully }
    restart: unless-stopped

volumes:
  postgres:
