//! The sources of a merge, as one checkpoint keeps them.
//!
//! Each source is read as if it were a pipeline of its own, with a checkpoint of its own. `Checkpoint::of_source` takes
//! that one out of the whole, and `Checkpoint::put_source` puts it back. What belongs to the output stays in the whole:
//! the numbers, the destination, and the lists of gaps and skips.

use std::sync::Arc;

use super::{Backfill, Checkpoint, Membership, MergedSource, Progress, Skips, SourceIdentity};
use towpath_core::model::{Cursor, LogFile, TableName};
use towpath_core::schema::Catalog;

/// The merged stream has no log. Its position counts the steps of all sources, so it tells which of two copies is ahead.
const STREAM: &str = "merged.000001";

impl Progress {
    pub fn merged_source(&self, name: &str) -> Option<&Arc<MergedSource>> {
        self.merge.as_ref()?.sources.get(name)
    }

    /// Whether the merge has this source, and no longer reads it.
    pub fn has_retired(&self, name: &str) -> bool {
        (self.merged_source(name)).is_some_and(|it| it.membership == Membership::Retired)
    }

    /// As if that source were a pipeline of its own. Its gaps and skips are counted, but not listed.
    pub fn of_source(&self, name: &str) -> Option<Self> {
        let it = MergedSource::clone(self.merged_source(name)?);
        Some(Self {
            prepared: it.prepared,
            unlisted_gaps: it.gap_count,
            skips: Arc::new(Skips {
                count: it.skip_count,
                latest: Vec::new(),
                servers: it.skipped_on,
            }),
            backfill: it.backfill,
            ..Self::new(&self.name, it.source, it.replica_id, it.cursor)
        })
    }

    /// The pipeline's, and that of each merged source.
    pub fn backfills(&self) -> impl Iterator<Item = &Backfill> {
        let sources = self.merge.iter().flat_map(|it| it.sources.values());
        sources.map(|it| &it.backfill).chain([&self.backfill])
    }

    /// Does nothing if the merge lacks that source.
    pub fn edit_source(&mut self, name: &str, change: impl FnOnce(&mut MergedSource)) {
        let merge = self.merge.as_mut().map(Arc::make_mut);
        if let Some(source) = merge.and_then(|it| it.sources.get_mut(name)) {
            change(Arc::make_mut(source));
        }
    }

    pub fn note_commit_time(&mut self, micros: u64) {
        if let Some(merge) = self.merge.as_mut().filter(|it| it.newest_micros < micros) {
            Arc::make_mut(merge).newest_micros = micros;
            self.cursor.seconds = u32::try_from(micros / 1_000_000).unwrap_or(u32::MAX);
        }
    }

    /// Adds the gaps and skips that `own` has beyond the counts of `earlier`.
    fn list_losses(&mut self, name: &Arc<str>, own: &Self, earlier: Option<&MergedSource>) {
        fn latest<T>(list: &[T], count: u64) -> &[T] {
            &list[list.len() - list.len().min(count.try_into().unwrap_or(usize::MAX))..]
        }
        let new = (own.gap_count()).saturating_sub(earlier.map_or(0, |it| it.gap_count));
        let gaps = latest(&own.gaps, new);
        self.unlisted_gaps = (self.unlisted_gaps).saturating_add(new - gaps.len() as u64);
        for mut gap in gaps.iter().cloned() {
            gap.source = Some(name.clone());
            self.record_gap(gap);
        }
        let new = (own.skips.count).saturating_sub(earlier.map_or(0, |it| it.skip_count));
        if new > 0 {
            let (all, skips) = (
                Arc::make_mut(&mut self.skips),
                latest(&own.skips.latest, new),
            );
            all.count = all.count.saturating_add(new - skips.len() as u64);
            skips.iter().cloned().for_each(|skip| all.record(skip));
        }
    }
}

impl Checkpoint {
    /// A merge without sources. It keeps what `earlier`, the state of a single source, knows about the output.
    pub fn empty_merge(name: &str, replica_id: u32, earlier: Option<&Progress>) -> Self {
        let source = SourceIdentity {
            server: STREAM.into(),
            address: String::new(),
            server_id: None,
        };
        let cursor = Cursor::at(LogFile::of_copy(STREAM).start());
        let mut progress = Progress::new(name, source, replica_id, cursor);
        if let Some(earlier) = earlier {
            progress.take_over_output(earlier);
        }
        progress.merge = Some(Arc::default());
        let catalog = Arc::new(Catalog::merged([]));
        Self { progress, catalog }
    }

    pub fn of_source(&self, name: &str) -> Option<Self> {
        Some(Self {
            progress: self.progress.of_source(name)?,
            catalog: self.catalog.of_source(Some(name))?.clone(),
        })
    }

    /// Adds the source if it is new. Nothing changes if the whole already has this state of it.
    pub fn put_source(&mut self, name: &Arc<str>, own: &Self) {
        let (whole, progress) = (&mut self.progress, &own.progress);
        let earlier = whole.merged_source(name).cloned();
        let source = MergedSource {
            membership: earlier.as_ref().map(|it| it.membership).unwrap_or_default(),
            late: earlier.as_ref().map_or(0, |it| it.late),
            source: progress.source.clone(),
            replica_id: progress.replica_id,
            cursor: progress.cursor.clone(),
            prepared: progress.prepared.clone(),
            gap_count: progress.gap_count(),
            skip_count: progress.skips.count,
            skipped_on: progress.skips.servers.clone(),
            backfill: progress.backfill.clone(),
        };
        if earlier.as_deref() != Some(&source) {
            whole.list_losses(name, progress, earlier.as_deref());
            if earlier.is_none_or(|it| it.cursor.position != source.cursor.position) {
                whole.cursor.position.offset += 1;
            }
            let sources = &mut Arc::make_mut(whole.merge.get_or_insert_default()).sources;
            sources.insert(name.clone(), Arc::new(source));
            whole.backfill.rows_copied = sources.values().map(|it| it.backfill.rows_copied).sum();
        }
        self.put_catalog(name, &own.catalog);
    }

    fn put_catalog(&mut self, name: &Arc<str>, catalog: &Arc<Catalog>) {
        if !(self.catalog.of_source(Some(name))).is_some_and(|it| Arc::ptr_eq(it, catalog)) {
            let all = self.catalog.of_each_source();
            let all = all.filter_map(|(name, it)| Some((name?.clone(), it.clone())));
            let changed = Catalog::merged(all.chain([(name.clone(), catalog.clone())]));
            self.catalog = Arc::new(changed);
        }
    }

    /// Of its tables only the names of the columns are kept, so that hidden ones stay hidden if it comes back.
    pub fn retire(&mut self, name: &Arc<str>) {
        self.progress.edit_source(name, |source| {
            (source.membership, source.prepared) = (Membership::Retired, Vec::new());
            source.backfill.cancel();
            source.backfill.repair = None;
        });
        if let Some(earlier) = self.catalog.of_source(Some(name)) {
            let (mut earlier, mut names) = (Catalog::clone(earlier), Catalog::new(0));
            earlier.mark_unknown(&TableName::new("", ""), "its source is retired");
            names.inherit(&earlier);
            self.put_catalog(name, &Arc::new(names));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::source::testing::progress_at;
    use crate::state::{Gap, StateDirectory};

    fn own(position: &str) -> Checkpoint {
        Checkpoint {
            progress: progress_at(Cursor::at(position.parse().unwrap())),
            catalog: Arc::new(Catalog::new(0)),
        }
    }

    #[test]
    fn the_stored_form_opens_whole() {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v2-merged");
        let whole = Checkpoint {
            progress: StateDirectory::peek(&fixture).unwrap().unwrap(),
            catalog: StateDirectory::peek_catalog(&fixture).unwrap().unwrap(),
        };
        let tables = |name| {
            let catalog = whole.of_source(name).unwrap().catalog;
            Vec::from_iter(catalog.tables().map(|it| it.name.to_string()))
        };
        assert_eq!(
            (tables("eu"), tables("us")),
            (vec!["shop.t".into()], vec![])
        );
        let eu = whole.progress.merged_source("eu").unwrap();
        assert_eq!(eu.cursor.position.to_string(), "binlog.000001:541");
        assert_eq!((eu.late, eu.backfill.rows_copied), (1, 1));
        assert!(whole.progress.has_retired("us"));
        assert_eq!(whole.progress.gaps[0].source.as_deref(), Some("us"));
    }

    #[test]
    fn a_source_comes_back_as_it_was_put_and_each_gap_is_listed_once() {
        let (a, b) = (Arc::from("a"), Arc::from("b"));
        let mut whole = Checkpoint::empty_merge("shop", 7, None);
        whole.put_source(&a, &own("log.1:10"));
        whole.put_source(&b, &own("log.2:20"));
        let before = whole.clone();
        let mut of_b = whole.of_source("b").unwrap();
        whole.put_source(&b, &of_b);
        assert_eq!(whole.progress, before.progress);
        assert!(Arc::ptr_eq(&whole.catalog, &before.catalog));

        for offset in [30, 40] {
            let from = of_b.progress.cursor.position.clone();
            of_b.progress.cursor.position.offset = offset;
            let to = of_b.progress.cursor.position.clone();
            of_b.progress.record_gap(Gap::now(from, to, "lost".into()));
            whole.put_source(&b, &of_b);
            whole.put_source(&b, &of_b);
        }
        let gaps = Vec::from_iter(whole.progress.gaps.iter().map(Gap::to_string));
        assert_eq!(gaps.len(), 2);
        assert!(gaps[1].starts_with("b=log.2:30 to log.2:40"), "{gaps:?}");
        assert!(whole.progress.cursor.position > before.progress.cursor.position);
        let at = |name| {
            whole
                .of_source(name)
                .unwrap()
                .progress
                .cursor
                .position
                .offset
        };
        assert_eq!((at("a"), at("b")), (10, 40));
    }
}
