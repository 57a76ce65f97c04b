//! A fake state directory.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;

use super::promises;
use super::scheduler::step;
use super::world::{Process, change, look};
use crate::state::records::{Contents, Loader};
use crate::state::{Checkpoint, ChooseCheckpoint, Disk, StateError};

/// The checkpoint as it is after being stored and read. That takes longer than the rest of a history, so it is not always done.
pub fn read_back(checkpoint: &Checkpoint) -> Checkpoint {
    if fastrand::u8(..10) > 0 {
        return checkpoint.clone();
    }
    let mut loader = Loader::default();
    for (key, value) in Contents::default().replace(checkpoint).unwrap() {
        loader.add(key.as_bytes(), value.as_deref());
    }
    loader.finish().unwrap().checkpoint.unwrap()
}

pub fn are_same(stored: Option<&Checkpoint>, new: &Checkpoint) -> bool {
    stored.is_some_and(|it| it.progress == new.progress && Arc::ptr_eq(&it.catalog, &new.catalog))
}

pub struct FakeDisk {
    process: Process,
    turn: tokio::sync::Mutex<()>,
}

impl FakeDisk {
    pub fn lock(process: Process) -> Self {
        change(|world| {
            let stored = &mut world.machines[process.machine].checkpoint;
            *stored = stored.as_ref().map(read_back);
        });
        let turn = tokio::sync::Mutex::default();
        Self { process, turn }
    }
}

#[async_trait(?Send)]
impl Disk for FakeDisk {
    fn load(&self) -> Result<Option<Checkpoint>, StateError> {
        Ok(look(|world| {
            world.machines[self.process.machine].checkpoint.clone()
        }))
    }

    async fn save(&self, choose: ChooseCheckpoint) -> Result<(), StateError> {
        let _turn = self.turn.lock().await;
        let index = self.process.machine;
        let is_new = |new: &Checkpoint| {
            look(|world| !are_same(world.machines[index].checkpoint.as_ref(), new))
        };
        let Some(checkpoint) = choose().filter(is_new) else {
            return Ok(());
        };
        step(self.process).await;
        let fails = change(|world| {
            if !world.machines[index].disk_fails {
                promises::check_saved(world, &checkpoint.progress);
                world.machines[index].checkpoint = Some(checkpoint);
            }
            let machine = &mut world.machines[index];
            let fails = machine.disk_fails || std::mem::take(&mut machine.loses_an_answer);
            world.happened.disk_failure |= fails;
            fails
        });
        step(self.process).await;
        match fails {
            true => Err(StateError::Io {
                path: "checkpoint.json".into(),
                cause: io::ErrorKind::StorageFull.into(),
            }),
            false => Ok(()),
        }
    }
}
