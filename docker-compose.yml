# docs/production.md says how to make the four secrets, and what of this file has run.
name: kartoteka

x-kartoteka: &kartoteka
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 1m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [outside, stores]
  # Any other setting. The .env beside this file is not passed on: it has the superuser's password.
  env_file: [{path: deploy/.env, required: false}]
  environment:
    KARTOTEKA_DATABASE_URL: postgresql://kartoteka:${KARTOTEKA_DATABASE_PASSWORD:?}@postgres:5432/kartoteka
    KARTOTEKA_VAULT_URL: http://keys:8200
    KARTOTEKA_VAULT_TOKEN: ${KARTOTEKA_VAULT_TOKEN:?}
    KARTOTEKA_QDRANT_URL: http://qdrant:6333
    KARTOTEKA_QDRANT_API_KEY: ${KARTOTEKA_QDRANT_API_KEY:?}
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
  depends_on:
    postgres: {condition: service_healthy}
    keys: {condition: service_healthy}
    qdrant: {condition: service_healthy}

services:
  api:
    <<: *kartoteka
    command: [serve, --no-jobs, --host, 0.0.0.0, --port, "8000"]
    # Put a proxy with TLS in front.
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["api:/data", "models:/cache", "backups:/backups"]

  worker:
    <<: *kartoteka
    # Not published. A scraper on the `outside` network reaches its metrics.
    command: [worker, --host, 0.0.0.0, --port, "8000"]
    # An erasure replaces the key file in the last backup, so the worker has that folder too.
    volumes: ["worker:/data", "models:/cache", "backups:/backups"]

  postgres:
    image: postgres:15.14-bookworm
    command: [postgres, --max_connections=300]
    restart: unless-stopped
    shm_size: 256m
    networks: [stores]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      KARTOTEKA_DATABASE_PASSWORD: ${KARTOTEKA_DATABASE_PASSWORD:?}
      PGUSER: postgres
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/database.sh:/docker-entrypoint-initdb.d/database.sh:ro
    healthcheck:
      # Over TCP, which the server that runs the first script does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 5s
      retries: 20

  keys:
    image: openbao/openbao:2.5.4
    init: true
    restart: unless-stopped
    user: openbao
    entrypoint: [sh, /key-service.sh]
    command: [/openbao/file, /openbao/config, "0.0.0.0:8200"]
    networks: [stores]
    environment:
      KARTOTEKA_VAULT_TOKEN: ${KARTOTEKA_VAULT_TOKEN:?}
      VAULT_ADDR: http://127.0.0.1:8200
    volumes:
      - keys:/openbao/file
      - seal:/openbao/config
      - ./deploy/key-service.sh:/key-service.sh:ro
    healthcheck:
      test: [CMD-SHELL, "VAULT_TOKEN=$$KARTOTEKA_VAULT_TOKEN vault read kartoteka/config"]
      interval: 5s
      retries: 20

  qdrant:
    image: qdrant/qdrant:v1.19.2
    restart: unless-stopped
    networks: [stores]
    environment:
      QDRANT__SERVICE__API_KEY: ${KARTOTEKA_QDRANT_API_KEY:?}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes: ["qdrant:/qdrant/storage"]
    healthcheck:
      # The image has no HTTP client.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/6333"]
      interval: 5s
      retries: 20

networks:
  outside:
  stores: {internal: true}

volumes:
  api:
  worker:
  models:
  backups:
  postgres:
  keys:
  seal:
  qdrant:
