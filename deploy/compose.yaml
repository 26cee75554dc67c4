# A cluster on one host. It reads the repository's .env, which must also set SECRET_KEY and
# POSTGRES_PASSWORD (letters and digits):
#   docker compose --env-file .env -f deploy/compose.yaml up -d
name: navi

x-navi: &navi
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file: ../.env
  environment:
    NAVI_DATA_DIR: /data
    SECRET_KEY: ${SECRET_KEY:?Set SECRET_KEY in .env}
    DATABASE_URL: postgres://navi:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@postgres/navi
    REDIS_URL: redis://redis:6379/0
  # The web process and the workers share the files of mails and chats here. Back this volume up.
  volumes: [data:/data]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  restart: unless-stopped
  stop_grace_period: 20s

services:
  web:
    <<: *navi
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
  worker:
    <<: *navi
    command: [worker]
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: navi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, navi]
      interval: 5s
    restart: unless-stopped
  redis:
    # It carries only wake-ups and live frames, so it keeps nothing.
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  data:
  postgres:
