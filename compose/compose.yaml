# Twincore in server mode, on one host. Run ./make-secrets first; docs/servers.md has the rest.
name: twincore

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 90s

x-settings: &settings
  TWINCORE_MASTER_KEY_FILE: /run/secrets/master_key
  TWINCORE_LEDGER_URL_FILE: /run/secrets/ledger_url
  TWINCORE_KEYS_URL_FILE: /run/secrets/keys_url
  TWINCORE_BROKER_URL_FILE: /run/secrets/broker_url
  TWINCORE_QDRANT_URL: http://qdrant:6333
  TWINCORE_QDRANT_KEY_FILE: /run/secrets/qdrant_key
  TWINCORE_MILVUS_URL: http://milvus:19530
  TWINCORE_MILVUS_TOKEN_FILE: /run/secrets/milvus_token
  TWINCORE_CHECKPOINTS: ${TWINCORE_CHECKPOINTS:-/var/lib/twincore/checkpoints}
  # A blank variable counts as unset.
  TWINCORE_WITNESSES: ${TWINCORE_WITNESSES:-}
  TWINCORE_CHECKPOINT_SECONDS: ${TWINCORE_CHECKPOINT_SECONDS:-}
  TWINCORE_VACUUM_SECONDS: ${TWINCORE_VACUUM_SECONDS:-}
  TWINCORE_RECALL_DEADLINE_SECONDS: ${TWINCORE_RECALL_DEADLINE_SECONDS:-}
  TWINCORE_RATE_PER_MINUTE: ${TWINCORE_RATE_PER_MINUTE:-}
  TWINCORE_STRIKES_PER_MINUTE: ${TWINCORE_STRIKES_PER_MINUTE:-}
  TWINCORE_LOG_FORMAT: ${TWINCORE_LOG_FORMAT:-}
  TWINCORE_CORE_TIMEOUT_SECONDS: ${TWINCORE_CORE_TIMEOUT_SECONDS:-}
  TWINCORE_DATABASE_CONNECTIONS: ${TWINCORE_DATABASE_CONNECTIONS:-}
  TWINCORE_LLM_URL: ${TWINCORE_LLM_URL:-}
  TWINCORE_LLM_MODEL: ${TWINCORE_LLM_MODEL:-}
  TWINCORE_LLM_CONFIDENCE: ${TWINCORE_LLM_CONFIDENCE:-}
  TWINCORE_LLM_TIMEOUT_SECONDS: ${TWINCORE_LLM_TIMEOUT_SECONDS:-}
  TWINCORE_EMBEDDER: ${TWINCORE_EMBEDDER:-}
  TWINCORE_EMBEDDER_URL: ${TWINCORE_EMBEDDER_URL:-}
  TWINCORE_EMBEDDER_TIMEOUT_SECONDS: ${TWINCORE_EMBEDDER_TIMEOUT_SECONDS:-}
  # Under another name, since the host's own SSL_CERT_FILE is no path in a container.
  SSL_CERT_FILE: ${CONTAINER_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}

x-twincore: &twincore
  <<: *service
  build:
    context: ..
    dockerfile: compose/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp, "/home/twincore:uid=10001,gid=10001,mode=0700"]
  cap_drop: [ALL]
  stop_grace_period: 1m
  environment: *settings
  secrets: [master_key, ledger_url, keys_url, broker_url, qdrant_key, milvus_token]
  volumes: ["checkpoints:/var/lib/twincore/checkpoints", "./config:/etc/twincore:ro"]
  networks: [outside, ledger, keys, broker, user-core, system-core]
  depends_on:
    init: {condition: service_completed_successfully}
    broker: {condition: service_healthy}

x-postgres: &postgres
  <<: *service
  image: postgres:17
  shm_size: 256m
  healthcheck:
    <<: *checks
    # Over TCP, since the image's first start runs a temporary server on the socket alone.
    test: [CMD, pg_isready, --host, 127.0.0.1]

services:
  # The only holder of the owners' passwords. It makes or upgrades the tables, and exits.
  init:
    <<: *twincore
    command: [init]
    restart: "no"
    environment:
      <<: *settings
      TWINCORE_LEDGER_OWNER_URL_FILE: /run/secrets/ledger_owner_url
      TWINCORE_KEYS_OWNER_URL_FILE: /run/secrets/keys_owner_url
    secrets:
      [master_key, ledger_url, keys_url, broker_url, qdrant_key, milvus_token,
       ledger_owner_url, keys_owner_url]
    networks: [ledger, keys, broker, user-core, system-core]
    depends_on:
      ledger: {condition: service_healthy}
      keys: {condition: service_healthy}
      qdrant: {condition: service_healthy}
      milvus: {condition: service_healthy}

  api:
    <<: *twincore
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *settings
      TWINCORE_EMBEDDER_KEY_FILE: /run/secrets/embedder_key
      TWINCORE_UPSTREAM_URL: ${TWINCORE_UPSTREAM_URL:-}
      TWINCORE_UPSTREAM_KEY_FILE: /run/secrets/upstream_key
      TWINCORE_UPSTREAM_TIMEOUT_SECONDS: ${TWINCORE_UPSTREAM_TIMEOUT_SECONDS:-}
      TWINCORE_GATEWAY_BUDGET: ${TWINCORE_GATEWAY_BUDGET:-}
      TWINCORE_GATEWAY_INLINE: ${TWINCORE_GATEWAY_INLINE:-}
      TWINCORE_OIDC_ISSUER: ${TWINCORE_OIDC_ISSUER:-}
      TWINCORE_OIDC_CLIENT_ID: ${TWINCORE_OIDC_CLIENT_ID:-}
      TWINCORE_OIDC_REDIRECT_URL: ${TWINCORE_OIDC_REDIRECT_URL:-}
      TWINCORE_OIDC_GROUPS: ${TWINCORE_OIDC_GROUPS:-}
      TWINCORE_OIDC_SCOPES: ${TWINCORE_OIDC_SCOPES:-}
      TWINCORE_OIDC_NAME_CLAIM: ${TWINCORE_OIDC_NAME_CLAIM:-}
      TWINCORE_OIDC_GROUPS_CLAIM: ${TWINCORE_OIDC_GROUPS_CLAIM:-}
      TWINCORE_OIDC_CLIENT_SECRET_FILE: /run/secrets/oidc_secret
    secrets: [master_key, ledger_url, keys_url, broker_url, qdrant_key, milvus_token, upstream_key,
              oidc_secret, embedder_key]
    ports: ["127.0.0.1:${TWINCORE_PORT:-8750}:8750"]
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8750/readyz", trust_env=False).raise_for_status()

  worker:
    <<: *twincore
    command: [worker]
    environment:
      <<: *settings
      TWINCORE_EMBEDDER_KEY_FILE: /run/secrets/embedder_key
      TWINCORE_LLM_KEY_FILE: /run/secrets/llm_key
    secrets: [master_key, ledger_url, keys_url, broker_url, qdrant_key, milvus_token, embedder_key,
              llm_key]

  beat:
    <<: *twincore
    command: [beat]

  # The ledger and the keys are two servers, so no log, volume or backup holds both.
  ledger:
    <<: *postgres
    environment:
      POSTGRES_DB: ledger
      POSTGRES_PASSWORD_FILE: /run/secrets/ledger_superuser_password
      OWNER_PASSWORD_FILE: /run/secrets/ledger_owner_password
      APPLICATION_PASSWORD_FILE: /run/secrets/ledger_password
    secrets: [ledger_superuser_password, ledger_owner_password, ledger_password]
    volumes:
      - ledger:/var/lib/postgresql/data
      - ./roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    networks: [ledger]

  keys:
    <<: *postgres
    environment:
      POSTGRES_DB: keys
      POSTGRES_PASSWORD_FILE: /run/secrets/keys_superuser_password
      OWNER_PASSWORD_FILE: /run/secrets/keys_owner_password
      APPLICATION_PASSWORD_FILE: /run/secrets/keys_password
    secrets: [keys_superuser_password, keys_owner_password, keys_password]
    volumes:
      - keys:/var/lib/postgresql/data
      - ./roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    networks: [keys]

  # It saves nothing: the ledger's database holds what is owed.
  broker:
    <<: *service
    image: redis:7.4
    user: redis
    command: [redis-server, /run/secrets/broker.conf, --save, ""]
    secrets: [broker.conf, broker_password]
    networks: [broker]
    healthcheck:
      <<: *checks
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cat /run/secrets/broker_password) redis-cli ping | grep -qx PONG

  qdrant:
    <<: *service
    image: qdrant/qdrant:v1.20.2-unprivileged
    cap_drop: [ALL]
    # Qdrant reads no secret files, and must not start with an empty key.
    entrypoint:
      - bash
      - -ec
      - key=$$(cat /run/secrets/qdrant_key); QDRANT__SERVICE__API_KEY=$${key:?} exec ./entrypoint.sh
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    secrets: [qdrant_key]
    volumes: ["user-core:/qdrant/storage"]
    networks: [user-core]
    healthcheck:
      <<: *checks
      # The image has no HTTP client.
      test:
        - CMD
        - bash
        - -ec
        - >-
          exec 3<>/dev/tcp/127.0.0.1/6333; printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3;
          read -r _ status _ <&3; [ "$$status" = 200 ]

  # Milvus does not run as root, and a new volume belongs to root.
  milvus-volume:
    <<: *service
    image: &milvus milvusdb/milvus:v3.0.5
    restart: "no"
    user: "0:0"
    entrypoint: [chown, "milvus:", /var/lib/milvus]
    volumes: ["system-core:/var/lib/milvus"]
    network_mode: none

  milvus:
    <<: *service
    image: *milvus
    command: [milvus, run, standalone]
    # As in Milvus's own start script.
    security_opt: ["no-new-privileges:true", "seccomp:unconfined"]
    environment:
      DEPLOY_MODE: STANDALONE
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
      ETCD_CONFIG_PATH: /milvus/configs/embedEtcd.yaml
      COMMON_STORAGETYPE: local
    secrets:
      - {source: milvus.yaml, target: /milvus/configs/user.yaml}
    volumes:
      - system-core:/var/lib/milvus
      - ./etcd.yaml:/milvus/configs/embedEtcd.yaml:ro
    networks: [system-core]
    depends_on:
      milvus-volume: {condition: service_completed_successfully}
    healthcheck:
      <<: *checks
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:9091/healthz"]

networks:
  # For the published port, and for a checkpoint webhook or an LLM. No store is on it.
  outside: {}
  ledger: {internal: true}
  keys: {internal: true}
  broker: {internal: true}
  user-core: {internal: true}
  system-core: {internal: true}

volumes:
  ledger: {}
  keys: {}
  user-core: {}
  system-core: {}
  checkpoints: {}

secrets:
  master_key: {file: secrets/master_key}
  ledger_url: {file: secrets/ledger_url}
  ledger_owner_url: {file: secrets/ledger_owner_url}
  ledger_password: {file: secrets/ledger_password}
  ledger_owner_password: {file: secrets/ledger_owner_password}
  ledger_superuser_password: {file: secrets/ledger_superuser_password}
  keys_url: {file: secrets/keys_url}
  keys_owner_url: {file: secrets/keys_owner_url}
  keys_password: {file: secrets/keys_password}
  keys_owner_password: {file: secrets/keys_owner_password}
  keys_superuser_password: {file: secrets/keys_superuser_password}
  broker_url: {file: secrets/broker_url}
  broker_password: {file: secrets/broker_password}
  broker.conf: {file: secrets/broker.conf}
  qdrant_key: {file: secrets/qdrant_key}
  milvus_token: {file: secrets/milvus_token}
  milvus.yaml: {file: secrets/milvus.yaml}
  upstream_key: {file: secrets/upstream_key}
  oidc_secret: {file: secrets/oidc_secret}
  llm_key: {file: secrets/llm_key}
  embedder_key: {file: secrets/embedder_key}
