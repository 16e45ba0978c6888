services:
  heedful:
    build: .
    restart: unless-stopped
    stop_grace_period: 1m
    depends_on:
      db:
        condition: service_healthy
    environment:
      HEEDFUL_API_KEY: ${HEEDFUL_API_KEY:?set it to a long random text}
      HEEDFUL_DB: postgresql://heedful@db/heedful
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - model:/data
  db:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: heedful
      POSTGRES_DB: heedful
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=heedful]
      interval: 2s
      retries: 30
    volumes:
      - events:/var/lib/postgresql/data
volumes:
  model:
  events:
