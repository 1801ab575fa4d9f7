# Set POSTGRES_PASSWORD and DRIFTGAUGE_API_KEY in the environment or in .env. Neither has a default.
# Any other DRIFTGAUGE_ setting goes in .env.
services:
  driftgauge:
    build: .
    restart: unless-stopped
    env_file:
      - path: .env
        required: false
    environment:
      DRIFTGAUGE_DATA_DIR: /data
      DRIFTGAUGE_DATABASE_URL: ${DRIFTGAUGE_DATABASE_URL:-postgresql://driftgauge@database/driftgauge}
      # Kept out of the URL, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      DRIFTGAUGE_API_KEY: ${DRIFTGAUGE_API_KEY:?Set DRIFTGAUGE_API_KEY}
      # Where people reach the server, for the links in messages.
      DRIFTGAUGE_PUBLIC_URL: ${DRIFTGAUGE_PUBLIC_URL:-http://127.0.0.1:8000}
    ports:
      # This machine only. To serve others, put a proxy with TLS in front.
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/data
    stop_grace_period: 60s
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: driftgauge
      POSTGRES_DB: driftgauge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that runs during first set-up listens only on its socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "driftgauge"]
      interval: 5s
      timeout: 5s
      retries: 12

volumes:
  data:
  database:
