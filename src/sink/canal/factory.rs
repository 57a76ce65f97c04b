//! The `canal://` sink, as the rest of towpath sees it.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::Arc;

use async_trait::async_trait;

use super::instance::Instance;
use super::transport::RingTransport;
use super::{CanalSettings, listener};
use crate::error_code::ErrorCode;
use crate::monitor::Live;
use crate::preflight::Preflight;
use crate::sink::records::RecordSink;
use crate::sink::{
    Capabilities, OpenSink, Result, SinkError, SinkFactory, SinkSettings, SinkStart,
};

pub struct CanalFactory<'a> {
    sink: &'a SinkSettings,
    canal: &'a CanalSettings,
    /// It is closed with the term.
    opened: RefCell<Option<Arc<Instance>>>,
}

impl<'a> CanalFactory<'a> {
    pub fn new(sink: &'a SinkSettings, canal: &'a CanalSettings) -> Self {
        Self {
            sink,
            canal,
            opened: RefCell::default(),
        }
    }
}

impl Drop for CanalFactory<'_> {
    fn drop(&mut self) {
        self.opened
            .take()
            .iter()
            .for_each(|instance| instance.close());
    }
}

#[async_trait(?Send)]
impl SinkFactory for CanalFactory<'_> {
    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            may_rewind: true,
            runs_ddl: false,
            cascades: false,
            commits_before_large_transactions: false,
            is_pulled: true,
            extra_table: None,
            writes_to_stdout: false,
            topics: None,
        }
    }

    fn listen(&self, live: &Live) -> Result<()> {
        let address = &self.canal.address;
        if let Some(instance) = listener::find(address, &live.name) {
            instance.reconfigure(self.canal);
            return Ok(());
        }
        listener::add(address, Instance::new(self.canal, live)).map_err(|cause| {
            SinkError::Listen {
                address: address.clone(),
                cause,
            }
        })?;
        tracing::info!(
            "serving the destination {} to Canal clients on {address}",
            live.name
        );
        Ok(())
    }

    fn stop_listening(&self) {
        listener::remove(&self.canal.address, &self.sink.output.name);
    }

    fn open(&self, start: SinkStart) -> Result<OpenSink> {
        let instance = listener::find(&self.canal.address, &self.sink.output.name);
        let instance = instance.ok_or(SinkError::NoSession)?;
        let epoch = instance.open(&start);
        self.opened.replace(Some(instance.clone()));
        Ok(RecordSink::opener(self.sink, start, move |settings, _| {
            Ok(RingTransport::new(instance, epoch, settings))
        }))
    }

    async fn check(&self, preflight: &mut Preflight<'_>) {
        let (address, report) = (&self.canal.address, &mut preflight.report);
        report.section("Canal clients");
        let candidates = listener::resolve(address);
        let is_local = (candidates.iter().flatten()).all(|it| it.ip().to_canonical().is_loopback());
        match candidates.and_then(|all| TcpListener::bind(&*all)) {
            Ok(_) => report.ok("sink", format!("{address} is free")),
            Err(error) if error.kind() == ErrorKind::AddrInUse && preflight.saved.is_running => {
                report.ok(
                    "sink",
                    format!("{address} is in use, as the pipeline is running"),
                );
            }
            Err(error) if error.kind() == ErrorKind::AddrInUse => report
                .warn(ErrorCode::Listen, "sink", format!("{address} is in use"))
                .wanted("a port that is free when the pipeline starts")
                .fix("stop the server that has it first, or choose another port in --sink"),
            Err(error) => report
                .fail(
                    ErrorCode::Listen,
                    "sink",
                    format!("cannot listen on {address}: {error}"),
                )
                .wanted("a free port on an address of this machine")
                .fix("choose another address in --sink; 0.0.0.0 stands for all of them"),
        }
        match (&self.canal.login, is_local) {
            (Some(_), _) => report.ok("login", "clients need a password"),
            (None, true) => report.ok("login", "no password, and only this machine can connect"),
            (None, false) => report
                .warn(ErrorCode::OpenPort, "login", format!("anyone who can reach {address} can read the changes, and acknowledge them"))
                .wanted("a password, or a loopback address")
                .fix("set sink_password_file or canal_password_hash, and give the clients that password"),
        }
        preflight.read_store().await;
    }
}
