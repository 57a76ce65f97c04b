//! Every error code, with its meaning and its remedy. One code has one remedy.
//!
//! A new code takes the next number of its group. A number is never changed or used again. `src/manual.rs` tests that,
//! and writes `docs/errors.md`, so links are relative to `docs/`.

use std::fmt;

use serde::{Serialize, Serializer};

/// A group's heading, and the meaning and the remedy of each of its codes.
type Group = (
    &'static str,
    &'static [(ErrorCode, &'static str, &'static str)],
);

macro_rules! codes {
    ($($heading:literal { $($number:literal $name:ident: $meaning:literal, $remedy:literal;)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ErrorCode {
            $($(#[doc = $meaning] $name = $number,)+)+
        }

        pub const TABLE: &[Group] = &[$(($heading, &[$((ErrorCode::$name, $meaning, $remedy),)+]),)+];
    };
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TP{}", *self as u16)
    }
}

impl Serialize for ErrorCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

codes! {
    "Arguments and settings" {
        1001 Argument: "A command, a flag or an argument is wrong", "Correct it; `towpath help COMMAND` lists them";
        1002 UnknownSetting: "A key or a variable is not a setting, or is in the wrong section", "Use the name and the place that the message gives";
        1003 InvalidValue: "A setting cannot have this value", "Write it as the message says; see [Settings](settings.md)";
        1004 SettingsMismatch: "A setting is missing, or does not fit another one", "Add or remove the setting that the message names";
        1005 UnreadableFile: "A file or a directory cannot be read", "Check its path, its permissions and its encoding";
        1006 InvalidToml: "The configuration is not valid TOML", "Correct the line that the message names";
        1007 PipelinesClash: "Two pipelines have the same name, directory or server id", "Give each pipeline its own";
        1008 Placeholder: "A secret is still a template's `${NAME}`", "Give the secret itself, in a file or a variable";
        1009 SecretCommand: "A password or token command fails", "Run the [command](logins.md) by hand as towpath's user. towpath does not show its error output";
        1010 NeedsRestart: "A reload cannot make this change", "Restart the process, or undo the change; see [Reloading](reloading.md#what-needs-a-restart)";
        1011 UnusedFlag: "A flag has no effect", "Leave it out, or see [where it belongs](reloading.md#flags-that-have-no-effect)";
    }
    "The process" {
        1101 Defect: "towpath has a defect", "Start it again, and report the log. The saved position is sound";
        1102 ResourceLimit: "The process cannot open a file or start a thread", "Raise its limits on open files and tasks";
        1103 Listen: "An address cannot be listened on", "Stop the program that has the port, or choose another address";
        1104 Stdout: "Stdout cannot be written", "Check the program or the disk that takes the output";
        1105 Disk: "A directory cannot be read or written", "Check its permissions and its free space";
        1106 OtherUser: "The pipeline belongs to another user or machine", "Run the command as the pipeline's user, on its machine";
        1107 NotRunning: "The pipeline is not running", "Start it, or give its `--config`, `--name` or `--state-dir`";
        1108 NoAnswer: "The pipeline has not carried out the command yet", "See what it waits for with `towpath status`";
        1109 CommandRefused: "The pipeline cannot carry out the command", "Change the command as the message says";
        1110 PipelinesFailed: "Some pipelines of the process have failed", "See the error of each with `towpath status`";
        1111 NotReady: "`check` has found a failure", "Apply the fix of each `FAIL`, and check again";
        1112 ReloadRefused: "A reload or a restart is refused, and nothing has changed", "Remove the cause, whose own code follows in the message, and try again";
        1113 ReloadIncomplete: "After a reload or a restart, a pipeline has failed or still waits", "See the pipeline's error with `towpath status`";
    }
    "The source, and any MySQL connection" {
        2001 ServerUnreachable: "The server is down, silent or takes no logins now", "Check the server, its address and the network. A run retries by itself";
        2002 LoginRefused: "The server refuses the login", "Check the user, the password, the account's host and its `REQUIRE` clause. In a URL, percent-encode the password";
        2003 MissingGrant: "The account lacks a privilege", "Run the `GRANT` that `towpath check` prints. A role applies only if it is a default role";
        2004 ServerTls: "TLS with the server fails", "Check the [TLS mode](configuration.md#tls), the CA and the certificates' dates";
        2005 ServerSetting: "A setting of the server or the account does not suit towpath", "Change it as the message says";
        2006 ServerError: "The server answers a request with an error", "Look up the server's error number, which is in the message";
        2007 ServerProtocol: "The answer is not that of MySQL or MariaDB", "Correct the address, and connect without a proxy";
        2008 DumpRefused: "The server will not send its log", "Give each replica [its own server id](guarantees.md#what-if-another-replica-has-the-same-server-id). If they have, the log is damaged";
        2009 ServerIdTaken: "Another replica has this server id", "Set `server_id` to a free number";
        2010 ShortRetention: "The server deletes its log too soon", "Keep the log for longer than any outage";
        2011 NoGtids: "A failover has no GTIDs to go by", "Turn GTIDs on, on every server";
        2012 NotLogged: "The server leaves followed changes out of its log", "Remove its binlog filters. On a replica, turn on `log_slave_updates`";
    }
    "The position and the log" {
        2101 PositionLost: "The server has purged changes that were not read", "[Accept the gap](guarantees.md#what-if-the-position-is-gone-error-1236), copy the tables again, and raise the retention";
        2102 CannotResume: "The saved position is not in the server's log", "Restore the log, or choose a start with `towpath position set`";
        2103 Diverged: "The server was restored, or lost the end of its log", "Run the `towpath position set` in the message, and then `towpath verify`";
        2104 CannotFailOver: "The position cannot be found on the new server", "Go back to a server that has the log, or use `towpath position set`";
        2105 FailoverRepeats: "A failover without GTIDs would send changes twice", "See [failovers](guarantees.md#what-if-the-source-fails-over); `failover_repeats` allows it";
        2106 UnrelatedSource: "The source is not the server of the saved state", "Correct `source`. After a failover, list the old address in `standby`";
        2107 ServerBehind: "The server lacks transactions that were already read", "Let it catch up, or go back to a server that has them";
        2108 BadBound: "The start or the end is not in the server's log", "Choose another `--from` or `--until`";
        2109 LogDamaged: "The log is damaged", "Restore the file, or start after the damage";
        2110 ChangesNotLogged: "The log has a statement without rows, an incident or an unknown event", "Remove [the cause](guarantees.md#what-if-a-change-is-logged-as-a-statement), then skip the transaction as the message says";
        2111 PreparedRowsGone: "The rows of a prepared XA transaction were purged", "Skip it with `skip_transactions`, and copy its tables again";
        2112 ReplayAmongRecords: "Consumers would drop a replay to this topic", "Replay to a new topic";
    }
    "Tables and records" {
        3001 UnknownTable: "A table's definition at this position is not known", "Give it with [`--schema`](schema-changes.md#the-schema-file), or start after its last change";
        3002 StaleTable: "Rows do not fit their table's known definition", "Run the `towpath position set` in the message, which reads the definitions again";
        3003 Undecodable: "A value cannot be decoded", "Correct it on the source, and skip the transaction";
        3004 PartialImage: "The log has only a part of a row", "Set `binlog_row_image=FULL` on the source";
        3005 ValueDoesNotFit: "The format cannot hold a value", "Choose the mode that the message names, or skip the transaction";
        3006 RecordShape: "A transform or a name does not fit a table", "Correct the [transform](transforms.md) or the [names](avro.md#names)";
        3007 TopicCollision: "Two topic names are the same to Kafka", "Give one of the tables another topic";
        3008 TableRule: "A pattern or a rule does not fit the tables", "Correct it; see [Routing](routing.md)";
        3009 RowFilter: "A row filter cannot judge a row", "Correct the rule's [`where`](routing.md#row-filters)";
        3010 HiddenColumn: "A column that should be hidden may be published", "Name the column, as it is called now, in a `[[table]]` rule";
        3011 MessageTooLarge: "A message is over the size limit", "[Raise the limit, or set `dead_letter_dir`](guarantees.md#what-if-a-message-is-too-large)";
        3012 NoPrimaryKey: "Consumers cannot tell a table's rows apart", "Set `key_columns` in a `[[table]]` rule, or add a primary key";
        3013 Cascade: "The log lacks the rows that a foreign key's cascade changes", "See [cascading foreign keys](troubleshooting.md#cascading-foreign-keys)";
        3014 ShardKeys: "Rows of two shards can have the same key", "Set `shard_column` and `shard_in_key`; see [Shards](shards.md)";
        3015 ShardDefinitions: "The shards of a logical table differ", "Make the shards agree, or leave out the one that differs";
        3016 Backfill: "A table cannot be copied", "Remove the cause that the message names, or cancel the [backfill](backfill.md)";
        3017 WrongSchemaFile: "The schema file is wrong for a table, or may be", "Give the tables [as they were at the start](schema-changes.md#the-schema-file)";
    }
    "The saved state" {
        4001 NoState: "There is no saved state here", "Give the pipeline's `--config`, `--name` or `--state-dir`";
        4002 InUse: "Another towpath uses the directory or leads the pipeline", "Stop it, or give this pipeline its own directory and name";
        4003 NewerFormat: "A newer towpath wrote the state or the archive", "Run that towpath";
        4004 StateDamaged: "The saved state is damaged", "Restore it from a backup. Without one, move all of it away and start with `--from`";
        4005 StateElsewhere: "The position is kept in a store that these settings do not name", "Give the `sink`, `delivery`, `zookeeper` and `name` of the last run";
        4006 CheckpointMissing: "The store has lost the checkpoint, or is another store", "Check the settings. If the checkpoint was deleted, use `towpath position set`";
        4007 ContinuedElsewhere: "Another state directory has continued the pipeline", "Stop all instances, and start the one with that directory first";
        4008 TwoPositions: "There are two positions for one pipeline", "Choose one of them as the message says";
        4009 OtherDestination: "The sink or the topic differs from that of the last run", "Use the earlier one, or `towpath replay`; see [Destinations](destinations.md)";
        4010 SinkStalled: "The sink does not take changes", "Check that it is up, and that its reader keeps up. The position waits";
    }
    "Kafka" {
        5001 KafkaUnreachable: "The brokers do not answer, or have interrupted towpath", "Check the brokers, `security.protocol` and their `advertised.listeners`. A run retries by itself";
        5002 KafkaLogin: "Kafka refuses the login", "Check `sasl.mechanism`, `sasl.username` and `sasl.password`, or the token";
        5003 KafkaTls: "TLS with Kafka fails", "Check `ssl.ca.location`, the names in the broker's certificate, and the client certificate";
        5004 KafkaAcl: "The Kafka user lacks a permission", "Add the ACL that `towpath check` prints";
        5005 KafkaProperty: "librdkafka or the brokers refuse a Kafka property", "Correct the property that the message names";
        5006 TopicMissing: "A topic does not exist, and cannot be created", "Create it, or allow the Kafka user to create it";
        5007 TopicSettings: "The brokers refuse the settings for a new topic", "Correct the [`topic_*` settings](routing.md#new-topics)";
        5008 TooFewPartitions: "A topic has fewer partitions than the routing uses", "Lower the count in the routing, or add partitions. That cannot be undone, and it moves keys";
        5009 Compacted: "A compacted topic gets records without a key", "Use a topic without compaction, or a format with keys";
        5010 TooFewBrokers: "Too few brokers are up for a topic's replicas", "Start the brokers. A run waits for them";
        5011 StateTopic: "The state topic is not fit to keep the checkpoint", "Give it one partition and `cleanup.policy=compact`; see [Exactly-once](exactly-once.md)";
        5012 NameTaken: "The pipeline's group or state topic is also used for something else", "Choose another `name` or `topic`";
        5013 TransactionTimeout: "A transaction takes longer than Kafka allows", "Raise `transaction.timeout.ms`, and the brokers' limit for it";
        5014 OpenTransaction: "A topic has a transaction that is still open", "Start the pipeline that was killed, or wait for its transaction to time out";
        5015 OldBroker: "The broker lacks a feature that towpath needs", "Upgrade the broker";
        5016 KafkaError: "Kafka answers with another error", "Look up that error, remove its cause and start again. Nothing is lost";
        5017 RowsExpire: "Kafka will delete backfilled rows", "Use compaction, or a retention without limit";
        5018 JsonHeader: "Kafka Connect cannot read the JSON header", "Set [`header_format`](numbers.md#kafka-connect) to `text`";
    }
    "The schema registry" {
        5101 RegistryUnreachable: "The registry does not answer", "Check it and its address. A run retries by itself";
        5102 RegistryUnusable: "The registry refuses towpath, or is no registry", "Check its URL, the login and the certificates";
        5103 SchemaRejected: "The registry refuses or lacks a schema", "See [when the registry says no](avro.md#when-the-registry-says-no)";
    }
    "A MySQL target" {
        6001 TargetInterrupted: "The target is down, busy or read-only", "Check the target. A run retries by itself";
        6002 TargetLoop: "The target is the source, or replicates into it", "Choose another `sink`, or end that replication";
        6003 TargetRow: "A row on the target is missing or in the way", "Correct the target, or set `sink_safe_mode` to overwrite it";
        6004 TargetTable: "A table on the target is missing, or does not take a row", "Make it like the source's table; see [the MySQL sink](mysql-sink.md)";
        6005 TargetDdl: "A DDL statement cannot be applied to the target", "Make the change there by hand, and skip the transaction";
        6006 TargetLacksRows: "A DDL statement moves rows that are not in the log", "Skip the transaction, and copy the tables again as the message says";
        6007 TargetNameTaken: "Two databases would have the same name on the target", "Exclude one, or rename it with `sink_rename_database`";
        6008 TargetTimeZone: "The target does not know a time zone", "Load its time zone tables";
        6009 TargetPacket: "A value is over the target's `max_allowed_packet`", "Raise that setting";
    }
    "Archives and Canal's clients" {
        6101 ArchiveDamaged: "The archive is damaged, or another program has changed it", "Restore its files, or give `sink` a new directory";
        6102 OtherArchive: "The archive has another format, or belongs to another pipeline", "Give `sink` a new directory, or use the archive's own settings";
        6103 OpenPort: "Anyone can read the changes as a Canal client", "Set `sink_password_file`, or listen on loopback";
    }
    "ZooKeeper" {
        7001 ZooKeeperUnreachable: "ZooKeeper does not answer, or has ended the session", "Check its quorum and its `maxClientCnxns`. A run retries by itself";
        7002 ZooKeeperDenied: "ZooKeeper denies access to a node", "Check `zookeeper_user`, its password and the node's ACL. ZooKeeper takes a wrong password for another user";
        7003 ZooKeeperRefused: "ZooKeeper refuses a request", "Check its quotas and its log";
        7004 NodeUnreadable: "A node holds something that towpath cannot use", "Correct the node as the message says";
        7005 Released: "Someone has switched this leader off in its `running` node", "Nothing: a standby takes over";
        7006 CanalCursor: "Canal has left no cursor that towpath can use", "Run [`towpath import canal`](migrating.md), or choose a start with `--from`";
        7007 CanalHasRun: "Canal has led the pipeline last", "Let towpath [take over](zookeeper.md#taking-turns-with-canal), and run the command again";
        7008 SlowTakeover: "A standby would take over slowly", "Lower `zookeeper_session_timeout`";
        7009 LocalAddress: "Clients on other machines cannot use the advertised address", "Set `advertise`";
        7010 OpenCheckpoint: "Anyone who reaches ZooKeeper can read key values in the checkpoint", "Set `zookeeper_user` and `zookeeper_password_file`";
    }
    "Merged sources" {
        8001 SourcesChanged: "The sources in the settings are not those of the saved state", "List each source under its earlier name. [Retire](merging.md) one before you remove it";
        8002 SameServer: "Two sources log the same changes", "List one server of each replica set, and the others as its standbys";
        8003 WhichSource: "A position does not say which source it is for", "Name the source as the message says";
        8004 MergeHeld: "A source is down, and the others wait for it", "Bring it back, or set `merge_wait`";
        8005 ClockSkew: "The clocks of two sources differ", "Synchronize them with NTP";
    }
    "Tools" {
        9001 Import: "The other tool's files cannot be imported", "Change the file or add the flag that the message names";
        9002 ImportServer: "The other tool's position cannot be read from its server", "Check that server and the login, or give the position as a file";
        9003 BadInputFile: "A file is not what the command reads", "Give the kind of file that the message asks for";
        9004 OtherSettings: "These are not the settings of the pipeline", "Give the pipeline's `--config`";
        9005 NoSuchTable: "A table does not exist, or is not followed", "Write `DATABASE.TABLE`, and check `include` and `exclude`";
        9006 TooManyStatements: "The topics hold more DDL than `verify` can follow", "Narrow `--include`";
        9007 NotVerified: "`verify` could not show that every table matches", "Read its report; [`--repair`](verify.md) fixes differences";
        9008 CannotUndo: "The log does not have all that is needed to undo a transaction", "Change the selection as the message says; see [refusals](undo.md#refusals)";
    }
}
