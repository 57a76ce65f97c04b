use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::*;
use crate::sink::Item;
use towpath_core::format::{Fault, FormatError, RowSource, testing};
use towpath_core::model::{
    CopyMark, Origin, Statement, StatementKind, Table, TableName, Transaction,
};

const TIMEOUT: Duration = Duration::from_secs(120);

/// Writes each statement as a line, with its batch's number. Some statements are orders.
struct Script {
    batch: u64,
    /// Gets each statement before it is encoded.
    seen: Sender<String>,
    /// `wait` lasts until this is closed.
    gate: Arc<Mutex<Receiver<()>>>,
    /// The statements since `begin`, which a format that counts rows would keep.
    count: Option<usize>,
}

type Outcome = Result<(), FormatError>;

impl Encoder for Script {
    fn start_batch(&mut self, number: u64) {
        self.batch = number;
    }

    fn begin(&mut self, _: &Transaction, _: &mut Records) -> Outcome {
        self.count = Some(0);
        Ok(())
    }

    fn statement(&mut self, _: &Transaction, it: &Statement, out: &mut Records) -> Outcome {
        _ = self.seen.send(it.sql.clone());
        *self.count.as_mut().expect("no transaction is open") += 1;
        match &*it.sql {
            "wait" => _ = lock(&self.gate).recv(),
            "large" => out.bytes.extend(vec![b' '; PIECE_BYTES]),
            "panic" => panic!("a defect"),
            "fail" => {
                let (table, fault) = (TableName::new("a", "b"), Fault::Shape("unfit".into()));
                return Err(FormatError { table, fault });
            }
            _ => {}
        }
        out.bytes
            .extend(format!("{}:{} ", self.batch, it.sql).bytes());
        Ok(())
    }

    fn commit(&mut self, _: &Transaction, out: &mut Records) -> Outcome {
        let count = self.count.take().expect("no transaction is open");
        out.bytes.extend(format!("count={count} ").bytes());
        Ok(())
    }

    fn rows(&mut self, _: &Transaction, _: &Origin, _: &dyn RowSource, _: &mut Records) -> Outcome {
        unreachable!()
    }

    fn copy_mark(
        &mut self,
        _: &Transaction,
        _: CopyMark,
        _: &Arc<Table>,
        _: &mut Records,
    ) -> Outcome {
        unreachable!()
    }

    fn raise_commit_ts(&mut self, floor: i64) -> i64 {
        floor
    }

    fn idle(&mut self, _: &mut Records) {}
}

struct Rig {
    pool: Pool,
    seen: Receiver<String>,
    gate: Option<Sender<()>>,
    words: Vec<String>,
}

impl Rig {
    fn new(workers: &Arc<Workers>, lanes: usize, sharing: Sharing) -> Self {
        let ((report, seen), (gate, closed)) = (mpsc::channel(), mpsc::channel());
        let closed = Arc::new(Mutex::new(closed));
        let build = || -> Result<Box<dyn Encoder>> {
            Ok(Box::new(Script {
                batch: 0,
                seen: report.clone(),
                gate: closed.clone(),
                count: None,
            }))
        };
        let mut pool = Pool::start(build, lanes, sharing).unwrap();
        pool.workers = pool.workers.and(Some(workers.clone()));
        Self {
            pool,
            seen,
            gate: Some(gate),
            words: Vec::new(),
        }
    }

    /// Submits a heavy batch for each transaction, and takes nothing. So only shared threads encode them.
    fn submit(&mut self, transactions: &[&[&str]]) {
        for statements in transactions {
            self.pool.submit(batch(statements, true, true, LIGHT_BYTES));
        }
    }

    fn take(&mut self) -> Result<bool> {
        self.pool.take(|piece| {
            let text = std::str::from_utf8(&piece.records.bytes).unwrap();
            let words = text.trim_ascii().split_ascii_whitespace();
            self.words.extend(words.map(String::from));
            Ok(())
        })
    }

    fn finish(&mut self) -> Result<String> {
        while self.take()? {}
        Ok(self.words.join(" "))
    }

    fn await_statement(&self, sql: &str) {
        while self.seen.recv_timeout(TIMEOUT).unwrap() != sql {}
    }
}

fn batch(statements: &[&str], begins: bool, commits: bool, weight: usize) -> Batch {
    let transaction = Arc::new(testing::transaction());
    let statement =
        |sql| Item::Statement(testing::statement(StatementKind::OriginalSql, sql).into());
    let items = (begins.then(|| Item::Begin(transaction.clone())).into_iter())
        .chain(statements.iter().copied().map(statement))
        .chain(commits.then_some(Item::Commit));
    Batch {
        items: items.collect(),
        continues: (!begins).then_some(transaction),
        bytes: vec![0; weight],
        ..Batch::default()
    }
}

/// Checks the output of 300 random batches.
fn run_random_batches(workers: &Arc<Workers>, lanes: usize, sharing: Sharing, seed: u64) {
    let (mut rig, mut random) = (
        Rig::new(workers, lanes, sharing),
        fastrand::Rng::with_seed(seed),
    );
    let (mut expected, mut count) = (Vec::new(), 0);
    for number in 1..=300 {
        let statements = [
            "first",
            if random.u8(..40) == 0 {
                "large"
            } else {
                "small"
            },
            "last",
        ];
        let (commits, weight) = (random.bool(), random.usize(..2) * LIGHT_BYTES);
        rig.pool
            .submit(batch(&statements, count == 0, commits, weight));
        expected.extend(statements.map(|sql| format!("{number}:{sql}")));
        count += statements.len();
        if commits {
            expected.push(format!("count={}", std::mem::take(&mut count)));
        }
        while (rig.pool.is_full() || random.u8(..4) == 0) && rig.take().unwrap() {}
    }
    rig.finish().unwrap();
    if sharing == Sharing::ByEvent {
        expected.retain(|word| !word.starts_with("count"));
        rig.words.retain(|word| !word.starts_with("count"));
    }
    assert_eq!(rig.words, expected, "{lanes} lanes, {sharing:?}");
}

#[test]
fn pipelines_that_share_threads_each_get_their_records_in_order() {
    let workers = &Workers::new(3);
    std::thread::scope(|scope| {
        for sharing in [Sharing::None, Sharing::ByTransaction, Sharing::ByEvent] {
            for lanes in [0, 2, 5] {
                scope.spawn(move || run_random_batches(workers, lanes, sharing, lanes as u64));
            }
        }
    });
}

#[test]
fn a_sink_that_gets_no_thread_encodes_by_itself() {
    run_random_batches(&Workers::new(0), 4, Sharing::ByTransaction, 1);
}

#[test]
fn light_batches_are_not_handed_to_another_thread() {
    let mut rig = Rig::new(&Workers::new(0), 2, Sharing::ByEvent);
    let is_offered = |rig: &Rig| lock(&rig.pool.work.lanes).iter().any(|it| it.is_offered);
    rig.pool.submit(batch(&["a"], true, true, 100));
    rig.pool.submit(batch(&["b"], true, true, 100));
    assert_eq!(rig.finish().unwrap(), "1:a count=1 2:b count=1");
    assert!(!is_offered(&rig));
    rig.submit(&[&["c"], &["d"]]);
    assert!(is_offered(&rig));
}

#[test]
fn a_stuck_sink_holds_no_thread_and_few_pieces() {
    let workers = Workers::new(1);
    let mut stuck = Rig::new(&workers, 2, Sharing::None);
    stuck.submit(&[&["large"; 6], &["a"]]);
    (0..PIECES_A_LANE).for_each(|_| stuck.await_statement("large"));
    let mut working = Rig::new(&workers, 2, Sharing::None);
    working.submit(&[&["b"], &["c"]]);
    working.await_statement("c");
    assert_eq!(stuck.seen.try_iter().count(), 0);
    let rest = "1:large ".repeat(6) + "count=6 2:a count=1";
    assert_eq!(stuck.finish().unwrap(), rest);
}

#[test]
fn a_thread_that_is_stuck_in_a_format_delays_no_other_pipeline_and_is_replaced() {
    let workers = Workers::new(1);
    let mut stuck = Rig::new(&workers, 2, Sharing::None);
    stuck.submit(&[&["wait"], &["a"]]);
    stuck.await_statement("wait");
    run_random_batches(&workers, 2, Sharing::ByEvent, 2);

    let mut other = Rig::new(&workers, 2, Sharing::None);
    other.submit(&[&["b"], &["c"]]);
    let began = Instant::now();
    while other.seen.recv_timeout(Duration::from_millis(50)).is_err() {
        assert!(began.elapsed() < TIMEOUT);
        other.submit(&[&["d"]]);
    }
    stuck.gate = None;
    assert_eq!(stuck.finish().unwrap(), "1:wait count=1 2:a count=1");
}

#[test]
fn a_failure_comes_after_the_earlier_records_and_stops_only_its_pipeline() {
    let workers = Workers::new(1);
    for (order, message) in [("panic", "a defect in a format"), ("fail", "unfit")] {
        let mut rig = Rig::new(&workers, 2, Sharing::ByEvent);
        rig.submit(&[&["a"], &["large", order], &["b"]]);
        rig.await_statement(order);
        let error = rig.finish().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(rig.words, ["1:a", "count=1", "2:large"]);
        assert!(rig.take().is_err());
    }
}

#[test]
fn a_pool_that_is_dropped_midway_frees_its_encoders_and_the_thread() {
    let workers = Workers::new(1);
    let mut rig = Rig::new(&workers, 2, Sharing::None);
    rig.submit(&[&["wait"], &["never"]]);
    rig.await_statement("wait");
    drop((rig.pool, rig.gate));
    let closed = Err(mpsc::RecvTimeoutError::Disconnected);
    assert_eq!(rig.seen.recv_timeout(TIMEOUT), closed);
    let mut next = Rig::new(&workers, 2, Sharing::None);
    next.submit(&[&["a"], &["b"]]);
    next.await_statement("b");
}
