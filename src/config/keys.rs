//! Every setting, declared once. The flag, the TOML key, the variable, `--help` and `docs/settings.md` come from here.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use tracing::Level;

use super::parse::{self, LogFormat, duration, from_str, path, size};
use super::setting::{Key, List, Optional, Setting};
use super::setting::{comma_list, list, optional, secret, switch, value};
use crate::mysql::{Address, SourceUrl, TlsMode};
use crate::schema_registry::RegistryUrls;
use crate::settings::{OnHazard, TransactionName};
use crate::sink::canal::BatchMode;
use crate::sink::{Delivery, HeaderFormat, SinkUrl};
use crate::source::OnPositionLost;
use crate::source::position::{Start, Until};
use crate::zookeeper::{Advertise, Ensemble};
use towpath_core::format::debezium::transform::{AddedField, Deletes};
use towpath_core::format::debezium::{
    BigintUnsignedMode, BinaryMode, Connector, DecimalMode, Envelope, NameMode, SubjectStrategy,
    TemporalMode,
};
use towpath_core::format::{FormatKind, maxwell};
use towpath_core::route::{Kind, PartitionBy, TextHash};

/// Declares a constant for each setting, and `ALL`. The first line of a doc comment is the help text. Any further lines
/// are only for `docs/settings.md`, which `src/manual.rs` writes.
macro_rules! settings {
    ($($heading:literal { $($(#[doc = $help:literal])+ $name:ident: $type:ty = $setting:expr;)+ })+) => {
        $($(pub const $name: $type = $setting.named(stringify!($name), $heading, &[$($help),+]);)+)+
        pub const ALL: &[&Key] = &[$($(&$name.key,)+)+];
    };
}

settings! {
    "Pipeline" {
        /// The pipeline's name
        /// It has up to 200 letters, digits, dots, dashes and underscores. Instances with the same name are one pipeline.
        NAME: Setting<String> = value("NAME", parse::pipeline_name, "towpath");
        /// Where changes go: stdout, kafka://HOST:PORT[,HOST:PORT...], file:DIR, mysql://USER[:PASSWORD]@HOST[:PORT] or canal://[USER[:PASSWORD]@]HOST[:PORT]
        /// See [Kafka](configuration.md#kafka), [archives](file-sink.md), [a MySQL target](mysql-sink.md) and [Canal's clients](canal-sink.md).
        SINK: Setting<SinkUrl> = value("URL", from_str, "stdout");
        /// A librdkafka property; in the file also under [kafka]
        KAFKA_PROPERTY: List<(String, String)> = list("KEY=VALUE", parse::property);
        /// A program that prints an OAUTHBEARER token; repeat this for each argument
        /// See [Logins](logins.md).
        KAFKA_TOKEN_COMMAND: List<String> = list("WORD", from_str);
        /// How often each change is sent: at-least-once, or exactly-once with a Kafka sink and a name
        /// See [Exactly-once](exactly-once.md).
        DELIVERY: Setting<Delivery> = value("MODE", parse::delivery, "at-least-once");
        /// Where the position is kept
        /// The directory also holds the table definitions, and large transactions until they commit.
        STATE_DIR: Optional<PathBuf> = optional("DIR", path).if_unset("./towpath-state/NAME");
        /// Where to start without saved state: latest, earliest, FILE:OFFSET, gtid:SET, or a time such as 2030-01-31T08:00:00Z or -1h
        /// See [Start and end](configuration.md#start-and-end).
        FROM: Optional<Start> = optional("START", from_str).if_unset("latest");
        /// Without saved state: the tables as they were at the start, from mysqldump --no-data or SHOW CREATE TABLE
        /// `replay` and `position set` take it too. See [The schema file](schema-changes.md#the-schema-file).
        SCHEMA: Optional<PathBuf> = optional("FILE", path);
        /// The database of a schema file that names none
        SCHEMA_DATABASE: Optional<String> = optional("DATABASE", parse::database);
        /// Use a definition from the schema file that the log can neither confirm nor contradict
        SCHEMA_TRUSTED: Setting<bool> = switch(false);
        /// Deliver up to end, FILE:OFFSET or a time, then save and exit
        UNTIL: Optional<Until> = optional("END", from_str);
        /// Where to go on when the position is proved gone: latest, earliest, backfill or stop
        /// `backfill` is `latest`, and then a copy of every followed table.
        ON_POSITION_LOST: Optional<OnPositionLost> = optional("POLICY", parse::on_position_lost)
            .if_unset("latest; for exactly-once and a mysql:// sink, stop");
        /// What to do with a change that is logged without its rows: stop or continue
        /// `continue` skips it. Each skip is logged, and `towpath status` lists it.
        ON_STATEMENT_DML: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "stop");
        /// The same for a statement on other tables that may reach a followed one: stop or continue
        /// See [Guarantees](guarantees.md#what-if-a-change-is-logged-as-a-statement).
        ON_UNPROVEN_STATEMENT: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "continue");
        /// What to do when the server reports that its log lacks changes: stop or continue
        ON_INCIDENT: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "stop");
        /// What to do with an event of an unknown type: stop or continue
        ON_UNKNOWN_EVENT: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "stop");
        /// Do not send these transactions
        /// Each item is a GTID set, or a position inside a transaction.
        SKIP_TRANSACTIONS: List<TransactionName> = list("FILE:OFFSET|GTIDS", from_str);
        /// The largest message to send, from 2kB to 1GB
        MAX_MESSAGE_BYTES: Optional<usize> = optional("SIZE", parse::message_size)
            .if_unset("the topic's or the broker's limit");
        /// Write messages that are too large to this directory, instead of stopping
        DEAD_LETTER_DIR: Optional<PathBuf> = optional("DIR", path);
        /// How much of a transaction is held in memory; the rest waits in the state directory
        TRANSACTION_MEMORY: Setting<usize> = value("SIZE", size, "8MiB");
    }
    "Process" {
        /// Serve /metrics, /healthz, /readyz and /status over read-only HTTP
        LISTEN: Optional<String> = optional("HOST:PORT", parse::listen_address);
        /// The form of log lines: text or json
        LOG_FORMAT: Setting<LogFormat> = value("FORMAT", parse::log_format, "text");
        /// How much is logged: error, warn, info, debug or trace
        LOG_LEVEL: Setting<Level> = value("LEVEL", parse::log_level, "info");
    }
    "Source" {
        /// The server to follow: mysql://USER[:PASSWORD]@HOST[:PORT]
        /// See [Logins](configuration.md#source).
        SOURCE: Optional<SourceUrl> = optional("URL", from_str);
        /// In place of --source: one of several servers to merge by commit time. In the file also as [[merge]]
        /// See [Merging](merging.md).
        MERGE: List<(String, String)> = list("NAME=URL", parse::merged_source);
        /// How long a source that is down may hold the merge, before the others go on
        MERGE_WAIT: Optional<Duration> = optional("DURATION", parse::timeout).if_unset("no limit");
        /// The password, instead of one in the URL
        SOURCE_PASSWORD: Optional<String> = secret();
        /// A file that holds the password
        SOURCE_PASSWORD_FILE: Optional<PathBuf> = optional("FILE", path);
        /// A program that prints the password for each connection; repeat this for each argument
        /// See [Logins](logins.md).
        SOURCE_PASSWORD_COMMAND: List<String> = list("WORD", from_str);
        /// How to encrypt: disabled, preferred, required, verify-ca or verify-identity
        /// With only a client certificate, the default is `required`. See [TLS](configuration.md#tls).
        SOURCE_TLS: Optional<TlsMode> = optional("MODE", from_str).if_unset("preferred; verify-ca with a CA");
        /// The CA certificates to trust, as PEM
        SOURCE_TLS_CA: Optional<PathBuf> = optional("FILE", path).if_unset("the system's");
        /// A client certificate, as PEM
        SOURCE_TLS_CERT: Optional<PathBuf> = optional("FILE", path);
        /// The client certificate's key, as unencrypted PEM
        SOURCE_TLS_KEY: Optional<PathBuf> = optional("FILE", path);
        /// The id that towpath has as a replica
        /// The default is between 2^30 and 2^31. It is a hash of the name, the host and the state directory.
        SERVER_ID: Optional<u32> = optional("NUMBER", parse::server_id).if_unset("chosen at the first start, and saved");
        /// Resume by GTID where the server has them; false uses only file and offset
        GTID: Setting<bool> = switch(true);
        /// A server to fail over to, with the same login
        STANDBY: List<Address> = comma_list(from_str).shown_as("HOST[:PORT]");
        /// How long a server may be unreachable before the next is tried
        FAILOVER_AFTER: Setting<Duration> = value("DURATION", duration, "10s");
        /// How long to wait for a new server that lacks transactions already read
        FAILOVER_CATCH_UP: Setting<Duration> = value("DURATION", duration, "60s");
        /// How far to go back on a new server without GTIDs
        FAILOVER_REWIND: Setting<Duration> = value("DURATION", duration, "60s");
        /// Go back like that even if the sink is meant to get each change once
        /// This concerns exactly-once delivery, a MySQL target and an archive, which otherwise stop.
        FAILOVER_REPEATS: Setting<bool> = switch(false);
    }
    "ZooKeeper" {
        /// Keep the checkpoint and elect a leader there, as Canal does; needs a name
        /// The default port is 2181. See [ZooKeeper](zookeeper.md).
        ZOOKEEPER: Optional<Ensemble> = optional("HOST:PORT[,...][/CHROOT]", from_str);
        /// The user of a digest login, which protects the checkpoint's nodes
        ZOOKEEPER_USER: Optional<String> = optional("USER", parse::digest_user);
        /// The password of that user
        ZOOKEEPER_PASSWORD: Optional<String> = secret();
        /// A file that holds that user's password
        ZOOKEEPER_PASSWORD_FILE: Optional<PathBuf> = optional("FILE", path);
        /// How long a silent leader keeps its place, from 1s to 2m
        /// By default, ZooKeeper grants 4 s to 40 s.
        ZOOKEEPER_SESSION_TIMEOUT: Setting<Duration> = value("DURATION", parse::session_timeout, "6s");
        /// This instance's address in ZooKeeper, as canal.register.ip
        /// Canal's cluster clients connect to it. It cannot be an IPv6 address.
        ADVERTISE: Optional<Advertise> = optional("HOST[:PORT]", from_str).if_unset("where the sink listens");
    }
    "Backfill" {
        /// Also copy the rows that the followed tables already have, once
        /// See [Backfill](backfill.md).
        BACKFILL: Setting<bool> = switch(false);
        /// How many connections read rows at once, from 1 to 16
        BACKFILL_CONNECTIONS: Setting<usize> = value("COUNT", parse::backfill_connections, "2");
        /// How much one SELECT reads, from 1kB to 256MiB
        BACKFILL_CHUNK_SIZE: Setting<usize> = value("SIZE", parse::chunk_size, "4MiB");
        /// The most rows to copy in a second
        BACKFILL_RATE: Optional<NonZeroU32> = optional("ROWS", parse::positive).if_unset("no limit");
        /// Copy slowly while the source's Threads_running is above this
        BACKFILL_BUSY_THREADS: Setting<NonZeroU32> = value("COUNT", parse::positive, "50");
    }
    "Output" {
        /// The message format
        /// See [Formats](formats.md).
        FORMAT: Setting<FormatKind> = value("FORMAT", from_str, "canal-json").choices(FormatKind::NAMES);
        /// The topic's name, which may have {name}, {database}, {table} and {type}
        /// See [Routing](routing.md).
        TOPIC: Optional<String> = optional("TEMPLATE", from_str).if_unset("the format's own");
        /// The form of each Kafka record's towpath header: json, text or none
        /// See [Numbers](numbers.md#kafka-connect).
        HEADER_FORMAT: Setting<HeaderFormat> = value("FORMAT", parse::header_format, "json");
        /// Follow only tables whose whole database.table matches, ignoring case
        INCLUDE: List<String> = list("REGEX", from_str);
        /// Leave out tables that match, even if included
        EXCLUDE: List<String> = list("REGEX", from_str);
        /// Publish the tables that match under one name, which may have $1 for a group
        /// See [Shards](shards.md).
        LOGICAL_TABLE: List<(String, String)> = list("REGEX=DATABASE.TABLE", parse::logical_table);
        /// Add this column to every table, with the name of the row's shard
        /// The name is `DATABASE.TABLE`, or `SOURCE:DATABASE.TABLE` in a merge.
        SHARD_COLUMN: Optional<String> = optional("NAME", parse::column_name);
        /// Add the shard column to each table's key
        /// A table without a key gets none.
        SHARD_IN_KEY: Setting<bool> = switch(false);
        /// The zone of TIMESTAMP text, such as Asia/Shanghai or +08:00
        TIME_ZONE: Setting<TimeZone> = value("ZONE", parse::time_zone, "UTC");
        /// Include the SQL statement that changed the rows, if the server logs it
        /// Debezium calls it `include.query`, and Maxwell `output_row_query`.
        ORIGINAL_SQL: Setting<bool> = switch(false);
        /// Keep Canal's and Maxwell's own notation, such as 5.0 for 5.00 and BINARY without padding
        LEGACY_OUTPUT: Setting<bool> = switch(false);
        /// Let drainer-proto send a transaction that is too large as several messages
        SPLIT_TRANSACTIONS: Setting<bool> = switch(false);
        /// Fill Canal's gtid field with the executed set
        CANAL_GTID: Setting<bool> = switch(false);
        /// Give each updated row a canal-json message of its own, as Flink needs
        CANAL_SINGLE_ROW_UPDATES: Setting<bool> = switch(false);
        /// Mark where transactions begin and end in canal-proto
        CANAL_TRANSACTION_ENTRIES: Setting<bool> = switch(true);
    }
    "MySQL sink" {
        /// The target's password, or the one for Canal clients, instead of one in the URL
        SINK_PASSWORD: Optional<String> = secret();
        /// A file that holds that password
        SINK_PASSWORD_FILE: Optional<PathBuf> = optional("FILE", path);
        /// A program that prints the target's password for each connection; repeat this for each argument
        SINK_PASSWORD_COMMAND: List<String> = list("WORD", from_str);
        /// How to encrypt the connection to the target, with the modes and the default of source_tls
        SINK_TLS: Optional<TlsMode> = optional("MODE", from_str);
        /// The CA certificates to trust for the target, as PEM
        SINK_TLS_CA: Optional<PathBuf> = optional("FILE", path).if_unset("the system's");
        /// A client certificate for the target, as PEM
        SINK_TLS_CERT: Optional<PathBuf> = optional("FILE", path);
        /// That certificate's key, as unencrypted PEM
        SINK_TLS_KEY: Optional<PathBuf> = optional("FILE", path);
        /// The database in which the target keeps the position
        SINK_STATE_DATABASE: Setting<String> = value("DATABASE", parse::database, "towpath");
        /// Give a database another name on the target
        /// `include`, `exclude` and `backfill` use the source's names.
        SINK_RENAME_DATABASE: List<(String, String)> = list("OLD=NEW", parse::rename);
        /// Overwrite a target row that is missing or conflicts, instead of stopping
        SINK_SAFE_MODE: Setting<bool> = switch(false);
        /// Apply to tables that have triggers on the target, instead of stopping
        SINK_FIRE_TRIGGERS: Setting<bool> = switch(false);
    }
    "Canal sink" {
        /// The password for Canal clients as canal.passwd has it, instead of sink_password
        /// It is the password's double SHA-1, as 40 hexadecimal digits.
        CANAL_PASSWORD_HASH: Optional<String> = secret();
        /// How much may wait for a client's acks before reading pauses, from 64KiB to 2GiB
        /// Canal calls it `memory.buffer.size`.
        CANAL_BUFFER: Setting<usize> = value("SIZE", parse::canal_buffer, "16MiB");
        /// What a client's batch size counts: memsize (units of the binary log) or itemsize (entries)
        /// Canal calls it `memory.batch.mode`.
        CANAL_BATCH_MODE: Setting<BatchMode> = value("MODE", parse::batch_mode, "memsize");
        /// The unit of memsize
        /// Canal calls it `memory.buffer.memunit`.
        CANAL_BATCH_UNIT: Setting<usize> = value("SIZE", parse::batch_unit, "1KiB");
        /// Give DDL on a table a batch of its own
        /// Canal calls it `get.ddl.isolation`.
        CANAL_DDL_ISOLATION: Setting<bool> = switch(false);
    }
    "File sink" {
        /// Begin a new segment after the transaction that reaches this size
        FILE_SEGMENT_SIZE: Setting<usize> = value("SIZE", parse::segment_size, "128MiB");
        /// Begin a new segment when the first record is this old; 0 for never
        /// This also happens while no changes arrive.
        FILE_SEGMENT_AGE: Setting<Duration> = value("DURATION", duration, "1h");
        /// Delete segments last written this long ago, such as 12h or 7d
        FILE_RETENTION: Optional<Duration> = optional("DURATION", parse::retention).if_unset("never");
    }
    "Routing" {
        /// The topic for DDL, with the placeholders of topic
        DDL_TOPIC: Optional<String> = optional("TEMPLATE", from_str)
            .if_unset("its table's topic; for Debezium's formats, {name}");
        /// The kinds of change to publish
        /// Debezium's formats leave out `truncate` by default, and `maxwell-json` all DDL.
        OPERATIONS: List<Kind> = comma_list(from_str).choices(Kind::NAMES).if_unset("the format's own");
        /// What chooses the partition
        /// See [Routing](routing.md).
        PARTITION_BY: Optional<PartitionBy> = optional("WHAT", from_str).choices(PartitionBy::NAMES)
            .if_unset("the format's own");
        /// Partition by these columns, and by --partition-by where a row has none of them
        PARTITION_COLUMNS: List<String> = comma_list(from_str);
        /// The partition for --partition-by none
        PARTITION: Setting<u32> = value("NUMBER", parse::partition, "0");
        /// The hash function, as in Maxwell
        /// Maxwell calls it `kafka_partition_hash`.
        PARTITION_HASH: Setting<TextHash> = value("HASH", from_str, "java").choices(TextHash::NAMES);
        /// The salt for hash_columns in [[table]] rules
        MASK_SALT: Optional<String> = secret();
        /// A file that holds the salt for hash_columns in [[table]] rules
        MASK_SALT_FILE: Optional<PathBuf> = optional("FILE", path);
        /// Choose topics by table, as canal.mq.dynamicTopic does
        /// An example is `shop\..*,people:crm.users`.
        CANAL_DYNAMIC_TOPIC: Optional<String> = optional("RULES", from_str);
        /// Choose partitions by columns, as canal.mq.partitionHash does
        /// An example is `shop.items:order_id^sku,.*\..*:$pk$`.
        CANAL_PARTITION_HASH: Optional<String> = optional("RULES", from_str);
        /// How many partitions that hash uses, as canal.mq.partitionsNum
        CANAL_PARTITIONS_NUM: Setting<NonZeroU32> = value("COUNT", parse::partition_count, "1");
        /// That count for single topics, as canal.mq.dynamicTopicPartitionNum
        /// An example is `shop_.*:12`.
        CANAL_DYNAMIC_TOPIC_PARTITION_NUM: Optional<String> = optional("RULES", from_str);
        /// Include the database's name in that hash, as canal.mq.database.hash
        CANAL_DATABASE_HASH: Setting<bool> = switch(true);
    }
    "New topics" {
        /// The partitions of each topic that towpath creates, from 1 to 100000
        /// If the routing needs more, the topic gets that many.
        TOPIC_PARTITIONS: Optional<u32> = optional("N", parse::topic_partitions).if_unset("the broker's");
        /// The replication factor of those topics, and of the state topic
        /// While fewer brokers are up, towpath warns and waits.
        TOPIC_REPLICATION_FACTOR: Optional<u32> = optional("N", parse::replication_factor).if_unset("the broker's");
        /// A Kafka setting for those topics, such as cleanup.policy=compact
        TOPIC_CONFIG: List<(String, String)> = list("KEY=VALUE", parse::topic_setting);
    }
    "Verify" {
        /// How much verify sorts in memory; the rest waits in the state directory
        /// The rest needs about 75 bytes, plus 8 a column, for each row and each change.
        VERIFY_MEMORY: Setting<usize> = value("SIZE", parse::sort_memory, "32MiB");
        /// How long verify waits for the pipeline to catch up, and for Kafka to answer
        /// It waits as long for a repair to make progress.
        VERIFY_WAIT: Setting<Duration> = value("DURATION", parse::timeout, "60s");
    }
    "debezium-json and debezium-avro" {
        /// In JSON, wrap each key in its schema
        /// Connect calls it `key.converter.schemas.enable`.
        DEBEZIUM_KEY_SCHEMAS: Setting<bool> = switch(true);
        /// In JSON, wrap each value in its schema
        /// Connect calls it `value.converter.schemas.enable`.
        DEBEZIUM_VALUE_SCHEMAS: Setting<bool> = switch(true);
        /// Follow each delete with a tombstone
        /// Debezium calls it `tombstones.on.delete`.
        DEBEZIUM_TOMBSTONES: Setting<bool> = switch(true);
        /// Add the __debezium.context headers
        /// Debezium calls it `extended.headers.enabled`.
        DEBEZIUM_CONTEXT_HEADERS: Setting<bool> = switch(true);
        /// Send BEGIN and END markers, and number each row within its transaction
        /// Debezium calls it `provide.transaction.metadata`.
        DEBEZIUM_TRANSACTION_METADATA: Setting<bool> = switch(false);
        /// The topic for those markers
        /// Unlike Debezium's `topic.transaction`, it is the whole name.
        DEBEZIUM_TRANSACTION_TOPIC: Optional<String> = optional("TOPIC", from_str).if_unset("NAME.transaction");
        /// Send a heartbeat this often
        /// Debezium calls it `heartbeat.interval.ms`.
        DEBEZIUM_HEARTBEAT_INTERVAL: Optional<Duration> = optional("DURATION", duration).if_unset("never");
        /// The topic for heartbeats
        /// Unlike Debezium's `topic.heartbeat.prefix`, it is the whole name.
        DEBEZIUM_HEARTBEAT_TOPIC: Optional<String> = optional("TOPIC", from_str).if_unset("__debezium-heartbeat.NAME");
        /// How DECIMAL is encoded
        /// Debezium calls it `decimal.handling.mode`.
        DEBEZIUM_DECIMAL_MODE: Setting<DecimalMode> = value("MODE", from_str, "precise").choices(DecimalMode::NAMES);
        /// How BIGINT UNSIGNED is encoded
        /// Debezium calls it `bigint.unsigned.handling.mode`.
        DEBEZIUM_BIGINT_UNSIGNED_MODE: Setting<BigintUnsignedMode> = value("MODE", from_str, "long")
            .choices(BigintUnsignedMode::NAMES);
        /// How binary values are encoded
        /// Debezium calls it `binary.handling.mode`.
        DEBEZIUM_BINARY_MODE: Setting<BinaryMode> = value("MODE", from_str, "bytes").choices(BinaryMode::NAMES);
        /// How dates and times are encoded
        /// Debezium calls it `time.precision.mode`.
        DEBEZIUM_TIME_MODE: Setting<TemporalMode> = value("MODE", from_str, "adaptive_time_microseconds")
            .choices(TemporalMode::NAMES);
        /// The first release of Debezium with the wanted envelope
        DEBEZIUM_ENVELOPE: Setting<Envelope> = value("RELEASE", from_str, "3.1").choices(Envelope::NAMES);
        /// The connector's name in the source field, the headers and the schemas
        DEBEZIUM_CONNECTOR: Setting<Connector> = value("NAME", from_str, "mysql").choices(Connector::NAMES);
        /// How the names of schemas are made fit for Avro
        /// Debezium calls it `schema.name.adjustment.mode`.
        DEBEZIUM_SCHEMA_NAMES: Setting<NameMode> = value("MODE", from_str, "none").choices(NameMode::NAMES);
        /// How the names of columns are made fit for Avro
        /// Debezium calls it `field.name.adjustment.mode`.
        DEBEZIUM_FIELD_NAMES: Setting<NameMode> = value("MODE", from_str, "none").choices(NameMode::NAMES);
        /// Leave out an update that changes no published column
        /// Debezium calls it `skip.messages.without.change`.
        DEBEZIUM_SKIP_UNCHANGED: Setting<bool> = switch(false);
        /// Write a column's default in place of NULL, as Connect's converters do
        /// Connect calls it `replace.null.with.default`, and has it on by default.
        DEBEZIUM_REPLACE_NULL_WITH_DEFAULT: Setting<bool> = switch(false);
        /// Write a key that is one bare field as plain text
        DEBEZIUM_PLAIN_KEYS: Setting<bool> = switch(false);
        /// Write a value that is one bare field as plain text
        DEBEZIUM_PLAIN_VALUES: Setting<bool> = switch(false);
        /// Send the row without its envelope, as ExtractNewRecordState does
        /// See [Transforms](transforms.md).
        DEBEZIUM_FLATTEN: Setting<bool> = switch(false);
        /// What a flattened delete becomes
        DEBEZIUM_FLATTEN_DELETES: Setting<Deletes> = value("MODE", from_str, "tombstone").choices(Deletes::NAMES);
        /// Fields of the envelope to add to the row, such as op,table,source.ts_ms
        DEBEZIUM_FLATTEN_ADD_FIELDS: List<AddedField> = comma_list(from_str);
        /// Fields of the envelope to add as headers
        DEBEZIUM_FLATTEN_ADD_HEADERS: List<AddedField> = comma_list(from_str);
    }
    "Schema registry" {
        /// Where debezium-avro keeps its schemas; several addresses of one registry may be joined by commas
        /// Apicurio's URL ends in `/apis/ccompat/v7`, or `v6`. See [Avro](avro.md).
        SCHEMA_REGISTRY: Optional<RegistryUrls> = optional("URL", from_str);
        /// Register new schemas; false only looks them up
        /// Confluent calls it `auto.register.schemas`.
        SCHEMA_REGISTRY_REGISTER: Setting<bool> = switch(true);
        /// Have the registry normalize each schema
        /// Confluent calls it `normalize.schemas`.
        SCHEMA_REGISTRY_NORMALIZE: Setting<bool> = switch(false);
        /// What a key's subject is named after
        /// These are Confluent's `TopicNameStrategy`, `RecordNameStrategy` and `TopicRecordNameStrategy`.
        SCHEMA_REGISTRY_KEY_SUBJECT: Setting<SubjectStrategy> = value("WHAT", from_str, "topic")
            .choices(SubjectStrategy::NAMES);
        /// What a value's subject is named after
        SCHEMA_REGISTRY_VALUE_SUBJECT: Setting<SubjectStrategy> = value("WHAT", from_str, "topic")
            .choices(SubjectStrategy::NAMES);
        /// The user of a Basic login
        SCHEMA_REGISTRY_USER: Optional<String> = optional("USER", from_str);
        /// That user's password
        SCHEMA_REGISTRY_PASSWORD: Optional<String> = secret();
        /// A file that holds that user's password
        SCHEMA_REGISTRY_PASSWORD_FILE: Optional<PathBuf> = optional("FILE", path);
        /// A Bearer token, instead of a Basic login
        SCHEMA_REGISTRY_TOKEN: Optional<String> = secret();
        /// A file that holds a Bearer token
        SCHEMA_REGISTRY_TOKEN_FILE: Optional<PathBuf> = optional("FILE", path);
        /// The CA certificates to trust for the registry, as PEM
        /// For `https://`, the issuer and the name are always verified.
        SCHEMA_REGISTRY_TLS_CA: Optional<PathBuf> = optional("FILE", path).if_unset("the system's");
        /// A client certificate for the registry, as PEM
        SCHEMA_REGISTRY_TLS_CERT: Optional<PathBuf> = optional("FILE", path);
        /// That certificate's key, as unencrypted PEM
        SCHEMA_REGISTRY_TLS_KEY: Optional<PathBuf> = optional("FILE", path);
    }
    "maxwell-json" {
        /// The optional fields to write
        /// These are Maxwell's `output_*` options.
        MAXWELL_FIELDS: List<maxwell::Field> = comma_list(from_str).choices(maxwell::Field::NAMES)
            .with_default("xid,xoffset,commit");
        /// The shape of a record's key
        /// Maxwell calls it `kafka_key_format`.
        MAXWELL_KEY_FORMAT: Setting<maxwell::KeyFormat> = value("FORMAT", from_str, "hash")
            .choices(maxwell::KeyFormat::NAMES);
        /// List columns that are NULL
        /// Maxwell calls it `output_nulls`.
        MAXWELL_NULLS: Setting<bool> = switch(true);
        /// Write zero dates as null
        /// Maxwell calls it `output_null_zerodates`.
        MAXWELL_NULL_ZERO_DATES: Setting<bool> = switch(false);
    }
}
