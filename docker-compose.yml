# A trial stack: MySQL -> towpath -> Kafka -> a consumer that prints each record.
# Its passwords are public, so its ports are published on loopback only.
#
#   docker compose up --build --detach --wait
#   docker compose exec mysql mysql -uroot -ptowpath shop \
#       -e 'CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1)'
#   docker compose logs --follow consumer    # and open the console at http://127.0.0.1:9464/
#   docker compose down --volumes
name: towpath

services:
  mysql:
    image: mysql:8.4
    environment:
      MYSQL_ROOT_PASSWORD: towpath
      MYSQL_DATABASE: shop
    ports:
      - "127.0.0.1:${MYSQL_PORT:-3306}:3306"
    volumes:
      - ./deploy/mysql.cnf:/etc/mysql/conf.d/towpath.cnf:ro
      - ./deploy/grants.sql:/docker-entrypoint-initdb.d/grants.sql:ro
      - mysql:/var/lib/mysql
    healthcheck:
      # Over TCP, which stays closed until the grants have been applied.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --user=root, --password=towpath]
      interval: 5s
      start_period: 2m

  kafka:
    image: &kafka-image apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - "127.0.0.1:${KAFKA_PORT:-9092}:9092"
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      start_period: 1m

  towpath:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    environment:
      TOWPATH_SOURCE: mysql://towpath@mysql:3306
      TOWPATH_SOURCE_PASSWORD: change-me # from deploy/grants.sql
      TOWPATH_SINK: kafka://kafka:19092
      TOWPATH_TOPIC: changes
      TOWPATH_LISTEN: 0.0.0.0:9464
    ports:
      - "127.0.0.1:${CONSOLE_PORT:-9464}:9464"
    volumes:
      - state:/var/lib/towpath
    depends_on:
      mysql:
        condition: service_healthy
      kafka:
        condition: service_healthy
    healthcheck:
      # Once a position is saved, every later write reaches the topic.
      test: [CMD-SHELL, 'towpath status --json | grep -q ''"position": *"''']
      interval: 5s
      start_period: 30s

  consumer:
    image: *kafka-image
    entrypoint: [/opt/kafka/bin/kafka-console-consumer.sh]
    command: [--bootstrap-server, "kafka:19092", --topic, changes, --from-beginning, --isolation-level, read_committed]
    depends_on:
      towpath:
        condition: service_healthy

volumes:
  mysql:
  kafka:
  state:
