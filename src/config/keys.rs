//! Every setting, declared once. The flag, the TOML key, the variable and the line in `--help` come from here.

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

/// Declares a constant for each setting, and `ALL`. The doc comment of a setting is its help text.
macro_rules! settings {
    ($($heading:literal { $(#[doc = $help:literal] $name:ident: $type:ty = $setting:expr;)+ })+) => {
        $($(pub const $name: $type = $setting.named(stringify!($name), $heading, $help);)+)+
        pub const ALL: &[&Key] = &[$($(&$name.key,)+)+];
    };
}

settings! {
    "Pipeline" {
        /// The pipeline's name
        NAME: Setting<String> = value("NAME", parse::pipeline_name, "towpath");
        /// stdout, kafka://HOST:PORT[,HOST:PORT...], file:DIR, mysql://USER[:PASSWORD]@HOST[:PORT] or canal://[USER[:PASSWORD]@]HOST[:PORT]
        SINK: Setting<SinkUrl> = value("URL", from_str, "stdout");
        /// A librdkafka property; in the file also under [kafka]
        KAFKA_PROPERTY: List<(String, String)> = list("KEY=VALUE", parse::property);
        /// A program that prints an OAUTHBEARER token; repeat this for each argument
        KAFKA_TOKEN_COMMAND: List<String> = list("WORD", from_str);
        /// at-least-once, or exactly-once with a Kafka sink and a name
        DELIVERY: Setting<Delivery> = value("MODE", parse::delivery, "at-least-once");
        /// Where the position is kept
        STATE_DIR: Optional<PathBuf> = optional("DIR", path).if_unset("./towpath-state/NAME");
        /// Without saved state: latest, earliest, FILE:OFFSET, gtid:SET or time:RFC3339
        FROM: Optional<Start> = optional("START", from_str).if_unset("latest");
        /// Deliver up to end, FILE:OFFSET or time:RFC3339, then save and exit
        UNTIL: Optional<Until> = optional("END", from_str);
        /// When the position is proved gone: latest, earliest, backfill or stop
        ON_POSITION_LOST: Optional<OnPositionLost> = optional("POLICY", parse::on_position_lost)
            .if_unset("latest; for exactly-once and a mysql:// sink, stop");
        /// For a change logged without its rows: stop or continue
        ON_STATEMENT_DML: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "stop");
        /// For such a change to other tables, if nothing shows whether it reaches a followed one: stop or continue
        ON_UNPROVEN_STATEMENT: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "continue");
        /// For an incident event: stop or continue
        ON_INCIDENT: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "stop");
        /// For an event of an unknown type: stop or continue
        ON_UNKNOWN_EVENT: Setting<OnHazard> = value("POLICY", parse::stop_or_continue, "stop");
        /// Do not send these transactions
        SKIP_TRANSACTIONS: List<TransactionName> = list("FILE:OFFSET|GTIDS", from_str);
        /// The largest message to send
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
        /// text or json
        LOG_FORMAT: Setting<LogFormat> = value("FORMAT", parse::log_format, "text");
        /// error, warn, info, debug or trace
        LOG_LEVEL: Setting<Level> = value("LEVEL", parse::log_level, "info");
    }
    "Source" {
        /// mysql://USER[:PASSWORD]@HOST[:PORT], percent-encoded
        SOURCE: Optional<SourceUrl> = optional("URL", from_str);
        /// In place of --source: one of several servers to merge by commit time. In the file also as [[merge]]
        MERGE: List<(String, String)> = list("NAME=URL", parse::merged_source);
        /// How long a source that is down may hold the merge, before the others go on
        MERGE_WAIT: Optional<Duration> = optional("DURATION", parse::timeout).if_unset("no limit");
        /// The password, instead of one in the URL
        SOURCE_PASSWORD: Optional<String> = secret();
        /// A file that holds the password
        SOURCE_PASSWORD_FILE: Optional<PathBuf> = optional("FILE", path);
        /// A program that prints the password for each connection; repeat this for each argument
        SOURCE_PASSWORD_COMMAND: List<String> = list("WORD", from_str);
        /// disabled, preferred, required, verify-ca or verify-identity
        SOURCE_TLS: Optional<TlsMode> = optional("MODE", from_str).if_unset("preferred; verify-ca with a CA");
        /// The CA certificates to trust, as PEM
        SOURCE_TLS_CA: Optional<PathBuf> = optional("FILE", path).if_unset("the system's");
        /// A client certificate, as PEM
        SOURCE_TLS_CERT: Optional<PathBuf> = optional("FILE", path);
        /// The client certificate's key, as PEM
        SOURCE_TLS_KEY: Optional<PathBuf> = optional("FILE", path);
        /// Our id as a replica
        SERVER_ID: Optional<u32> = optional("NUMBER", parse::server_id).if_unset("chosen at the first start, and saved");
        /// Resume by GTID where the server has them; false uses only file and offset
        GTID: Setting<bool> = switch(true);
        /// A server to fail over to, with the same login
        STANDBY: List<Address> = list("HOST[:PORT]", from_str);
        /// How long a server may be unreachable before the next is tried
        FAILOVER_AFTER: Setting<Duration> = value("DURATION", duration, "10s");
        /// How long to wait for a new server that lacks transactions already read
        FAILOVER_CATCH_UP: Setting<Duration> = value("DURATION", duration, "60s");
        /// How far to go back on a new server without GTIDs
        FAILOVER_REWIND: Setting<Duration> = value("DURATION", duration, "60s");
        /// Go back like that even if the sink is meant to get each change once
        FAILOVER_REPEATS: Setting<bool> = switch(false);
    }
    "ZooKeeper" {
        /// Keep the checkpoint and elect a leader there, as Canal does; needs a name
        ZOOKEEPER: Optional<Ensemble> = optional("HOST:PORT[,...][/CHROOT]", from_str);
        /// The user of a digest login, which protects the checkpoint's nodes
        ZOOKEEPER_USER: Optional<String> = optional("USER", parse::digest_user);
        /// That user's password
        ZOOKEEPER_PASSWORD: Optional<String> = secret();
        /// A file that holds that user's password
        ZOOKEEPER_PASSWORD_FILE: Optional<PathBuf> = optional("FILE", path);
        /// How long a silent leader keeps its place
        ZOOKEEPER_SESSION_TIMEOUT: Setting<Duration> = value("DURATION", parse::session_timeout, "6s");
        /// This instance's address in ZooKeeper, as canal.register.ip
        ADVERTISE: Optional<Advertise> = optional("HOST[:PORT]", from_str).if_unset("where the sink listens");
    }
    "Backfill" {
        /// Also copy the rows that the followed tables already have, once
        BACKFILL: Setting<bool> = switch(false);
        /// How many connections read rows at once, from 1 to 16
        BACKFILL_CONNECTIONS: Setting<usize> = value("COUNT", parse::backfill_connections, "2");
        /// How much one SELECT reads
        BACKFILL_CHUNK_SIZE: Setting<usize> = value("SIZE", parse::chunk_size, "4MiB");
        /// The most rows to copy in a second
        BACKFILL_RATE: Optional<NonZeroU32> = optional("ROWS", parse::positive).if_unset("no limit");
        /// Copy slowly while the source's Threads_running is above this
        BACKFILL_BUSY_THREADS: Setting<NonZeroU32> = value("COUNT", parse::positive, "50");
    }
    "Output" {
        /// The message format
        FORMAT: Setting<FormatKind> = value("FORMAT", from_str, "canal-json").choices(FormatKind::NAMES);
        /// May hold {name}, {database}, {table} and {type}
        TOPIC: Optional<String> = optional("TEMPLATE", from_str).if_unset("the format's own");
        /// The form of each Kafka record's towpath header: json, text or none
        HEADER_FORMAT: Setting<HeaderFormat> = value("FORMAT", parse::header_format, "json");
        /// Follow only tables whose whole database.table matches, ignoring case
        INCLUDE: List<String> = list("REGEX", from_str);
        /// Leave out tables that match, even if included
        EXCLUDE: List<String> = list("REGEX", from_str);
        /// Publish the tables that match under one name, which may have $1 for a group
        LOGICAL_TABLE: List<(String, String)> = list("REGEX=DATABASE.TABLE", parse::logical_table);
        /// Add this column to every table, with the name of the row's shard
        SHARD_COLUMN: Optional<String> = optional("NAME", parse::column_name);
        /// Add the shard column to each table's key
        SHARD_IN_KEY: Setting<bool> = switch(false);
        /// The zone of TIMESTAMP text, such as Asia/Shanghai or +08:00
        TIME_ZONE: Setting<TimeZone> = value("ZONE", parse::time_zone, "UTC");
        /// Include the SQL statement that changed the rows, if the server logs it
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
        /// As source_password_command, for the target
        SINK_PASSWORD_COMMAND: List<String> = list("WORD", from_str);
        /// As source_tls, for the target
        SINK_TLS: Optional<TlsMode> = optional("MODE", from_str);
        /// As source_tls_ca, for the target
        SINK_TLS_CA: Optional<PathBuf> = optional("FILE", path);
        /// As source_tls_cert, for the target
        SINK_TLS_CERT: Optional<PathBuf> = optional("FILE", path);
        /// As source_tls_key, for the target
        SINK_TLS_KEY: Optional<PathBuf> = optional("FILE", path);
        /// Where the target keeps the position
        SINK_STATE_DATABASE: Setting<String> = value("DATABASE", parse::database, "towpath");
        /// Give a database another name on the target
        SINK_RENAME_DATABASE: List<(String, String)> = list("OLD=NEW", parse::rename);
        /// Overwrite a target row that is missing or conflicts, instead of stopping
        SINK_SAFE_MODE: Setting<bool> = switch(false);
        /// Apply to tables that have triggers on the target, instead of stopping
        SINK_FIRE_TRIGGERS: Setting<bool> = switch(false);
    }
    "Canal sink" {
        /// The password for Canal clients as canal.passwd has it, instead of sink_password
        CANAL_PASSWORD_HASH: Optional<String> = secret();
        /// How much may wait for a client's acks before reading pauses
        CANAL_BUFFER: Setting<usize> = value("SIZE", parse::canal_buffer, "16MiB");
        /// What a client's batch size counts: memsize (units of the binary log) or itemsize (entries)
        CANAL_BATCH_MODE: Setting<BatchMode> = value("MODE", parse::batch_mode, "memsize");
        /// The unit of memsize
        CANAL_BATCH_UNIT: Setting<usize> = value("SIZE", parse::batch_unit, "1KiB");
        /// Give DDL on a table a batch of its own
        CANAL_DDL_ISOLATION: Setting<bool> = switch(false);
    }
    "File sink" {
        /// Begin a new segment after the transaction that reaches this size
        FILE_SEGMENT_SIZE: Setting<usize> = value("SIZE", parse::segment_size, "128MiB");
        /// Begin a new segment when the first record is this old; 0 for never
        FILE_SEGMENT_AGE: Setting<Duration> = value("DURATION", duration, "1h");
        /// Delete segments last written this long ago, such as 12h or 7d
        FILE_RETENTION: Optional<Duration> = optional("DURATION", parse::retention).if_unset("never");
    }
    "Routing" {
        /// Where DDL goes
        DDL_TOPIC: Optional<String> = optional("TEMPLATE", from_str)
            .if_unset("its table's topic; for Debezium's formats, {name}");
        /// The kinds of change to publish
        OPERATIONS: List<Kind> = comma_list(from_str).choices(Kind::NAMES).if_unset("the format's own");
        /// What chooses the partition
        PARTITION_BY: Optional<PartitionBy> = optional("WHAT", from_str).choices(PartitionBy::NAMES)
            .if_unset("the format's own");
        /// Partition by these columns, and by --partition-by where a row has none of them
        PARTITION_COLUMNS: List<String> = comma_list(from_str);
        /// The partition for --partition-by none
        PARTITION: Setting<u32> = value("NUMBER", parse::partition, "0");
        /// The hash function, as in Maxwell
        PARTITION_HASH: Setting<TextHash> = value("HASH", from_str, "java").choices(TextHash::NAMES);
        /// The salt for hash_columns in [[table]] rules
        MASK_SALT: Optional<String> = secret();
        /// A file that holds the salt for hash_columns in [[table]] rules
        MASK_SALT_FILE: Optional<PathBuf> = optional("FILE", path);
        /// As canal.mq.dynamicTopic
        CANAL_DYNAMIC_TOPIC: Optional<String> = optional("RULES", from_str);
        /// As canal.mq.partitionHash
        CANAL_PARTITION_HASH: Optional<String> = optional("RULES", from_str);
        /// As canal.mq.partitionsNum
        CANAL_PARTITIONS_NUM: Setting<NonZeroU32> = value("COUNT", parse::partition_count, "1");
        /// As canal.mq.dynamicTopicPartitionNum
        CANAL_DYNAMIC_TOPIC_PARTITION_NUM: Optional<String> = optional("RULES", from_str);
        /// As canal.mq.database.hash
        CANAL_DATABASE_HASH: Setting<bool> = switch(true);
    }
    "New topics" {
        /// The partitions of each topic that towpath creates
        TOPIC_PARTITIONS: Optional<u32> = optional("N", parse::topic_partitions).if_unset("the broker's");
        /// Their replication factor, also for the state topic
        TOPIC_REPLICATION_FACTOR: Optional<u32> = optional("N", parse::replication_factor).if_unset("the broker's");
        /// One of their settings, such as cleanup.policy=compact
        TOPIC_CONFIG: List<(String, String)> = list("KEY=VALUE", parse::topic_setting);
    }
    "Verify" {
        /// How much verify sorts in memory; the rest waits in the state directory
        VERIFY_MEMORY: Setting<usize> = value("SIZE", parse::sort_memory, "32MiB");
        /// How long verify waits for the pipeline to catch up, and for Kafka to answer
        VERIFY_WAIT: Setting<Duration> = value("DURATION", parse::timeout, "60s");
    }
    "debezium-json and debezium-avro" {
        /// In JSON, wrap each key in its schema
        DEBEZIUM_KEY_SCHEMAS: Setting<bool> = switch(true);
        /// In JSON, wrap each value in its schema
        DEBEZIUM_VALUE_SCHEMAS: Setting<bool> = switch(true);
        /// Follow each delete with a tombstone
        DEBEZIUM_TOMBSTONES: Setting<bool> = switch(true);
        /// Add the __debezium.context headers
        DEBEZIUM_CONTEXT_HEADERS: Setting<bool> = switch(true);
        /// Send BEGIN and END markers, and number each row within its transaction
        DEBEZIUM_TRANSACTION_METADATA: Setting<bool> = switch(false);
        /// Where those markers go
        DEBEZIUM_TRANSACTION_TOPIC: Optional<String> = optional("TOPIC", from_str).if_unset("NAME.transaction");
        /// Send a heartbeat this often
        DEBEZIUM_HEARTBEAT_INTERVAL: Optional<Duration> = optional("DURATION", duration).if_unset("never");
        /// Where heartbeats go
        DEBEZIUM_HEARTBEAT_TOPIC: Optional<String> = optional("TOPIC", from_str).if_unset("__debezium-heartbeat.NAME");
        /// How DECIMAL is encoded
        DEBEZIUM_DECIMAL_MODE: Setting<DecimalMode> = value("MODE", from_str, "precise").choices(DecimalMode::NAMES);
        /// How BIGINT UNSIGNED is encoded
        DEBEZIUM_BIGINT_UNSIGNED_MODE: Setting<BigintUnsignedMode> = value("MODE", from_str, "long")
            .choices(BigintUnsignedMode::NAMES);
        /// How binary values are encoded
        DEBEZIUM_BINARY_MODE: Setting<BinaryMode> = value("MODE", from_str, "bytes").choices(BinaryMode::NAMES);
        /// How dates and times are encoded
        DEBEZIUM_TIME_MODE: Setting<TemporalMode> = value("MODE", from_str, "adaptive_time_microseconds")
            .choices(TemporalMode::NAMES);
        /// The first release of Debezium with the wanted envelope
        DEBEZIUM_ENVELOPE: Setting<Envelope> = value("RELEASE", from_str, "3.1").choices(Envelope::NAMES);
        /// The connector that source and the schemas are named after
        DEBEZIUM_CONNECTOR: Setting<Connector> = value("NAME", from_str, "mysql").choices(Connector::NAMES);
        /// How the names of schemas are made fit for Avro
        DEBEZIUM_SCHEMA_NAMES: Setting<NameMode> = value("MODE", from_str, "none").choices(NameMode::NAMES);
        /// How the names of columns are made fit for Avro
        DEBEZIUM_FIELD_NAMES: Setting<NameMode> = value("MODE", from_str, "none").choices(NameMode::NAMES);
        /// Leave out an update that changes no published column
        DEBEZIUM_SKIP_UNCHANGED: Setting<bool> = switch(false);
        /// Write a column's default in place of NULL, as Connect's converters do
        DEBEZIUM_REPLACE_NULL_WITH_DEFAULT: Setting<bool> = switch(false);
        /// Write a key that is one bare field as plain text
        DEBEZIUM_PLAIN_KEYS: Setting<bool> = switch(false);
        /// Write a value that is one bare field as plain text
        DEBEZIUM_PLAIN_VALUES: Setting<bool> = switch(false);
        /// Send the row without its envelope, as ExtractNewRecordState does
        DEBEZIUM_FLATTEN: Setting<bool> = switch(false);
        /// What a delete then becomes
        DEBEZIUM_FLATTEN_DELETES: Setting<Deletes> = value("MODE", from_str, "tombstone").choices(Deletes::NAMES);
        /// Fields of the envelope to add to the row, such as op,table,source.ts_ms
        DEBEZIUM_FLATTEN_ADD_FIELDS: List<AddedField> = comma_list(from_str);
        /// Fields of the envelope to add as headers
        DEBEZIUM_FLATTEN_ADD_HEADERS: List<AddedField> = comma_list(from_str);
    }
    "Schema registry" {
        /// Where debezium-avro keeps its schemas; several addresses of one registry may be joined by commas
        SCHEMA_REGISTRY: Optional<RegistryUrls> = optional("URL", from_str);
        /// Register new schemas; false only looks them up
        SCHEMA_REGISTRY_REGISTER: Setting<bool> = switch(true);
        /// Have the registry normalize each schema
        SCHEMA_REGISTRY_NORMALIZE: Setting<bool> = switch(false);
        /// What a key's subject is named after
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
        /// A Bearer token
        SCHEMA_REGISTRY_TOKEN: Optional<String> = secret();
        /// A file that holds a Bearer token
        SCHEMA_REGISTRY_TOKEN_FILE: Optional<PathBuf> = optional("FILE", path);
        /// As source_tls_ca, for the registry
        SCHEMA_REGISTRY_TLS_CA: Optional<PathBuf> = optional("FILE", path);
        /// As source_tls_cert, for the registry
        SCHEMA_REGISTRY_TLS_CERT: Optional<PathBuf> = optional("FILE", path);
        /// As source_tls_key, for the registry
        SCHEMA_REGISTRY_TLS_KEY: Optional<PathBuf> = optional("FILE", path);
    }
    "maxwell-json" {
        /// The optional fields to write
        MAXWELL_FIELDS: List<maxwell::Field> = comma_list(from_str).choices(maxwell::Field::NAMES)
            .with_default("xid,xoffset,commit");
        /// The shape of a record's key
        MAXWELL_KEY_FORMAT: Setting<maxwell::KeyFormat> = value("FORMAT", from_str, "hash")
            .choices(maxwell::KeyFormat::NAMES);
        /// List columns that are NULL
        MAXWELL_NULLS: Setting<bool> = switch(true);
        /// Write zero dates as null
        MAXWELL_NULL_ZERO_DATES: Setting<bool> = switch(false);
    }
}
