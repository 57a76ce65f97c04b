//! The machine that a pipeline runs on. The simulator has its own.

use crate::backend::Backend;
use crate::error::Result;
use crate::settings::Settings;
use crate::sink::OpenSink;
use crate::state::{Acknowledged, Saver, StateError};
use crate::stream::{SinkQueue, SinkWorker};

/// With `SourceSettings::connector`, this is the supervisor's only way to disks, networks and threads.
pub trait Host {
    fn lock_directory(&self, settings: &Settings, acknowledged: Acknowledged) -> Result<Saver>;

    fn backend<'a>(&self, settings: &'a Settings) -> Backend<'a>;

    /// The sink ends once the queue is dropped and it has taken all that was queued.
    fn start_sink(&self, open: OpenSink) -> Result<Box<dyn SinkQueue>>;
}

pub struct Machine;

impl Host for Machine {
    fn lock_directory(&self, settings: &Settings, acknowledged: Acknowledged) -> Result<Saver> {
        let directory = Saver::lock(&settings.state_directory, acknowledged)?;
        create_source_directories(settings).map(|()| directory)
    }

    fn backend<'a>(&self, settings: &'a Settings) -> Backend<'a> {
        Backend::new(settings)
    }

    fn start_sink(&self, open: OpenSink) -> Result<Box<dyn SinkQueue>> {
        Ok(Box::new(SinkWorker::start(open)?))
    }
}

pub fn create_source_directories(settings: &Settings) -> Result<()> {
    for path in settings.sources().map(|it| it.state_directory.clone()) {
        std::fs::create_dir_all(&path).map_err(|cause| StateError::Io { path, cause })?;
    }
    Ok(())
}
