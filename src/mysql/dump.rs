//! A connection on which the server sends its log.

use mysql_common::packets::{BinlogDumpFlags, ComBinlogDump, ComRegisterSlave};

use super::error::{ACCESS_DENIED, PRIVILEGE_NEEDED};
use super::login::serialized;
use super::packet::Packets;
use super::{MysqlError, Result, Server};
use towpath_core::binlog::encode_gtid_set;
use towpath_core::model::{FIRST_EVENT_OFFSET, GtidSet, LogFile};

const COM_BINLOG_DUMP_GTID: u8 = 0x1e;
const END_AT_END_OF_LOG: u16 = 0x01;
const MARIADB_SEND_ANNOTATIONS: u16 = 0x02;
const THROUGH_GTID: u16 = 0x04;

/// Sets both the old and the new names, because servers differ and an unknown user variable is harmless. The heartbeat
/// period is in nanoseconds.
const SESSION: &str = "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', \
    @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, \
    @mariadb_slave_capability = 4";
/// A slow sink stalls our reading, and the server would then disconnect us. We let MariaDB do that, and reconnect,
/// because MariaDB cannot shut down while a dump is blocked.
const SET_WRITE_TIMEOUT: &str = "SET net_write_timeout = 86400";

#[derive(Clone, Copy, Debug)]
pub enum DumpStart<'a> {
    Offset(&'a LogFile, u32),
    /// MySQL only.
    After(&'a GtidSet),
}

/// The identity with which a continuous dump registers on the server.
#[derive(Clone, Debug)]
pub struct Replica {
    pub server_id: u32,
    /// At most 60 bytes.
    pub name: String,
}

pub struct Dump {
    packets: Packets,
}

impl Dump {
    /// With `replica`, the dump registers and waits for new events. Without it, the dump ends at the end of the log and
    /// disconnects no other replica.
    pub async fn open(
        server: Server,
        start: DumpStart<'_>,
        replica: Option<&Replica>,
    ) -> Result<Self> {
        let (mut connection, mariadb) = (server.connection, server.facts.version.is_mariadb());
        connection.query(SESSION).await?;
        if !mariadb {
            connection.query(SET_WRITE_TIMEOUT).await?;
        }
        if let Some(replica) = replica {
            let register =
                ComRegisterSlave::new(replica.server_id).with_hostname(replica.name.as_bytes());
            let command = serialized(&register);
            connection.command(&command).await.map_err(refusal)?;
        }
        let (server_id, ending) = replica.map_or((0, END_AT_END_OF_LOG), |it| (it.server_id, 0));
        let flags = ending | if mariadb { MARIADB_SEND_ANNOTATIONS } else { 0 };
        let by_offset =
            ComBinlogDump::new(server_id).with_flags(BinlogDumpFlags::from_bits_retain(flags));
        let command = match start {
            DumpStart::Offset(file, offset) => {
                let name = file.as_str().as_bytes();
                serialized(&by_offset.with_filename(name).with_pos(offset))
            }
            DumpStart::After(gtids) => dump_by_gtid(server_id, flags, gtids),
        };
        connection.packets.send_command(&command).await?;
        Ok(Self {
            packets: connection.packets,
        })
    }

    /// Returns the next complete event. It is `None` if none has arrived yet, and empty at the end of the dump.
    #[inline]
    pub fn buffered(&mut self) -> Result<Option<&[u8]>> {
        match self.packets.buffered()? {
            None => Ok(None),
            Some([0x00, event @ ..]) if !event.is_empty() => Ok(Some(event)),
            Some([0xfe, ..]) => Ok(Some(&[])),
            Some(packet @ [0xff, ..]) => Err(refusal(MysqlError::from_packet(packet))),
            Some(_) => Err(MysqlError::Protocol(
                "a packet of the dump is not an event".into(),
            )),
        }
    }

    /// Frees the room that the last event took, if that was huge.
    pub fn release(&mut self) {
        self.packets.release();
    }

    /// Waits for more of the log. It is safe to cancel.
    pub async fn fill(&mut self) -> Result<()> {
        self.packets.fill().await
    }
}

/// The file name stays empty: with one, the server would not check for purged transactions.
fn dump_by_gtid(server_id: u32, flags: u16, gtids: &GtidSet) -> Vec<u8> {
    let set = encode_gtid_set(gtids);
    let mut command = vec![COM_BINLOG_DUMP_GTID];
    command.extend((flags | THROUGH_GTID).to_le_bytes());
    command.extend(server_id.to_le_bytes());
    command.extend(0u32.to_le_bytes());
    command.extend(FIRST_EVENT_OFFSET.to_le_bytes());
    command.extend((set.len() as u32).to_le_bytes());
    command.extend(set);
    command
}

fn refusal(error: MysqlError) -> MysqlError {
    match error {
        // We are logged in, so any form of "access denied" means that the grant is missing.
        MysqlError::Server {
            code: ACCESS_DENIED | PRIVILEGE_NEEDED,
            ..
        } => MysqlError::MissingGrant("REPLICATION SLAVE"),
        MysqlError::Server { code, message } if !error.is_transient() => {
            gtid_mode_refusal(&message).unwrap_or(MysqlError::DumpRefused { code, message })
        }
        other => other,
    }
}

/// MySQL does not send a transaction that its present gtid_mode forbids, and only the text says so. The text chooses
/// no more than the remedy: any refusal that lasts stops the pipeline.
fn gtid_mode_refusal(message: &str) -> Option<MysqlError> {
    let (found, remedy) = if message.starts_with("Cannot replicate anonymous transaction") {
        (
            "ON",
            "it will not send an unread anonymous transaction, which was logged without a GTID. Run SET GLOBAL gtid_mode = \
             ON_PERMISSIVE, let towpath catch up, and then set it to ON again. Nothing is lost",
        )
    } else if message.starts_with("Cannot replicate GTID-transaction") {
        (
            "OFF",
            "it will not send an unread transaction that was logged with a GTID. Run SET GLOBAL gtid_mode = \
             OFF_PERMISSIVE, let towpath catch up, and then set it to OFF again. Nothing is lost",
        )
    } else {
        return None;
    };
    Some(MysqlError::Setting {
        name: "gtid_mode",
        found: found.into(),
        remedy,
    })
}
