//! Warns of the triggers and foreign keys by which the script would change more than its own rows.

use super::script::Script;
use crate::mysql::Objects;

pub fn warn_of(objects: &Objects, script: &mut Script) {
    let mut warnings = Vec::new();
    for table in script.tables() {
        let Some(object) = objects.get(table) else {
            continue;
        };
        for trigger in &object.triggers {
            warnings.push(format!(
                "{table} has the trigger {}, which the script may fire, and which may then change the restored values or other rows; drop it for the run",
                trigger.name
            ));
        }
        for key in &object.children {
            if key.cascades_on.is_none_or(|on| on.updates || on.deletes) {
                warnings.push(format!(
                    "a change to {table} may cascade to {}; check that table too",
                    key.table
                ));
            }
        }
    }
    warnings.into_iter().for_each(|it| script.warn(it));
}
