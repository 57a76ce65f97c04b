//! Reads the files again, and decides what happens to each pipeline. It changes nothing, and asks no server.

use std::collections::BTreeMap;

use super::environment::Environment;
use super::member::Member;
use super::notes;
use super::report::Refusal;
use crate::config::{self, ConfigError, Definition, Item, Key, Values, keys};
use crate::error_code::ErrorCode;
use crate::sink::Delivery;
use crate::wording::listed;

/// The stream reads these while it runs.
const THROTTLE: [&Key; 2] = [&keys::BACKFILL_RATE.key, &keys::BACKFILL_BUSY_THREADS.key];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The stream goes on undisturbed. Any changes are to settings that need no new connection.
    Keep,
    /// The stream ends between two transactions, and goes on with the new settings.
    Reconnect,
    /// The same, on request. It gives up the lease, and waits for the sink only as long as a stop does.
    Restart,
    Add,
}

/// One pipeline that the files define.
pub struct Step {
    pub definition: Definition,
    /// The index of the member that it is now.
    pub member: Option<usize>,
    pub action: Action,
    pub changes: Vec<Item>,
    /// What the operator should know beside the changes.
    pub notes: Vec<String>,
}

/// Members that have no step are removed.
pub struct Plan {
    /// In the order of the files.
    pub steps: Vec<Step>,
    /// A restart reports only on its own pipeline.
    pub is_restart: bool,
}

impl Plan {
    /// With `restarted`, only the file of that member is read.
    pub fn new(
        members: &[Member],
        environment: &dyn Environment,
        restarted: Option<usize>,
    ) -> Result<Self, Refusal> {
        let by_name = members.iter().map(Member::name).zip(0..);
        let by_name = BTreeMap::<_, usize>::from_iter(by_name);
        let reread = |values: Values| {
            let earlier = by_name.get(&*values.get(&keys::NAME)?);
            Definition::reread(values, earlier.map(|it| &members[*it].definition))
        };
        let current = Vec::from_iter(members.iter().map(|it| it.definition.clone()));
        let all = match restarted {
            None => {
                current.iter().try_for_each(Definition::refuse_pipe)?;
                let all = environment.read_all()?.into_iter().map(reread);
                all.collect::<Result<Vec<_>, _>>()?
            }
            Some(index) => {
                let mut all = current.clone();
                // Settings that came through a pipe are used as they were.
                if all[index].refuse_pipe().is_ok() {
                    let values = environment.read_one(all[index].values.file.as_deref())?;
                    all[index] = reread(values)?;
                }
                all
            }
        };
        Definition::refuse_conflicts(&all)?;
        refuse_what_needs_a_restart(&current, &all)?;
        environment.check_limits(&all).map_err(Refusal::Fault)?;
        let step = |definition: Definition| match by_name.get(definition.name()) {
            Some(&index) => Step::of(definition, &members[index], index, restarted == Some(index)),
            None => Step::added(definition),
        };
        Ok(Self {
            steps: all.into_iter().map(step).collect(),
            is_restart: restarted.is_some(),
        })
    }
}

impl Step {
    fn added(definition: Definition) -> Self {
        Self {
            notes: config::placeholders(&definition.values),
            definition,
            member: None,
            action: Action::Add,
            changes: Vec::new(),
        }
    }

    fn of(definition: Definition, member: &Member, index: usize, is_restarted: bool) -> Self {
        let changes = (definition.snapshot).changes_since(&member.definition.snapshot);
        let has_position = member.live.progress().is_some() && definition.settings.merge.is_none();
        let needs_no_connection = |key: &Key| {
            THROTTLE.contains(&key)
                || [keys::LISTEN.heading, keys::VERIFY_WAIT.heading].contains(&key.heading)
                || *key == keys::FROM.key && has_position
        };
        let is_undisturbed = |item: &Item| item.key.is_some_and(needs_no_connection);
        let action = match changes.iter().all(is_undisturbed) {
            _ if is_restarted => Action::Restart,
            true => Action::Keep,
            false => Action::Reconnect,
        };
        Self {
            notes: notes::about(&definition, member, &changes),
            definition,
            member: Some(index),
            action,
            changes,
        }
    }

    fn changes_any(&self, is_wanted: impl Fn(&Key) -> bool) -> bool {
        (self.changes.iter()).any(|it| it.key.is_some_and(&is_wanted))
    }

    pub fn changes_throttle(&self) -> bool {
        self.changes_any(|key| THROTTLE.contains(&key))
    }

    /// False if the election's own connection needs the new settings.
    pub fn keeps_lease(&self) -> bool {
        let delivery = self
            .definition
            .settings
            .sink
            .destination
            .numbered_delivery();
        let of_kafka = [&keys::KAFKA_PROPERTY.key, &keys::KAFKA_TOKEN_COMMAND.key];
        self.action == Action::Reconnect
            && !self.changes_any(|key| {
                key.heading == keys::ZOOKEEPER.heading
                    || delivery == Some(Delivery::ExactlyOnce) && of_kafka.contains(&key)
            })
    }
}

fn refuse_what_needs_a_restart(current: &[Definition], all: &[Definition]) -> config::Result<()> {
    let values = |all: &[Definition]| Vec::from_iter(all.iter().map(|it| it.values.clone()));
    let (old, new) = (values(current), values(all));
    config::process_setting(&new, &keys::LOG_FORMAT)?;
    config::process_setting(&new, &keys::LOG_LEVEL)?;
    let mut settings = Vec::new();
    if config::process_setting(&old, &keys::LISTEN)?
        != config::process_setting(&new, &keys::LISTEN)?
    {
        settings.push(keys::LISTEN.name());
    }
    let is_gone = |earlier: &&Definition| all.iter().all(|it| it.name() != earlier.name());
    let gone = Vec::from_iter(current.iter().filter(is_gone));
    for definition in all {
        // With another name, a pipeline would silently begin again, or take over a position under other topics.
        let is_renamed = |earlier: &&Definition| {
            earlier.values.file == definition.values.file
                || earlier.has_state_directory_of(definition)
        };
        let same = current.iter().find(|it| it.name() == definition.name());
        if let Some(earlier) = same.or_else(|| gone.iter().copied().find(is_renamed)) {
            let keys = definition.changes_that_need_a_restart(earlier).into_iter();
            settings.extend(keys.map(|key| format!("{} of {}", key.name(), earlier.name())));
        }
    }
    if settings.is_empty() {
        return Ok(());
    }
    let why = format!(
        "a change to {} needs a restart; restart the process, or undo that change",
        listed(settings)
    );
    Err(ConfigError::new(ErrorCode::NeedsRestart, why))
}
