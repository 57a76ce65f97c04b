//! `towpath check`: each fault is found, and the fix that it prints mends it.

mod kafka;
mod merge;
mod new_topics;
mod position;
mod sinks;
mod source;
mod tables;

use serde::Deserialize;

use crate::support::{Flavor, Kafka, Pipeline, Server, Towpath, shop, wait_until};

const GRANTS: &str = "REPLICATION SLAVE, REPLICATION CLIENT, SELECT";

#[derive(Clone, Debug, Deserialize)]
struct Finding {
    source: Option<String>,
    subject: String,
    verdict: String,
    found: String,
    wanted: String,
    code: Option<String>,
    cost: Option<String>,
    fix: Vec<String>,
}

/// A pipeline's settings, to which fixes add their flags.
struct Setup {
    pipeline: Pipeline,
    flags: Vec<String>,
}

/// What a fix can be applied to.
enum Target<'a> {
    Flags,
    Server(&'a mut Server),
    Kafka(&'a Kafka),
}

impl Setup {
    fn new(source: &str, flags: &[&str]) -> Self {
        Self {
            pipeline: Pipeline::new(source),
            flags: flags.iter().map(ToString::to_string).collect(),
        }
    }

    fn command(&self, args: &[&str]) -> Towpath {
        (self.flags.iter()).fold(self.pipeline.command(args), Towpath::arg)
    }

    #[track_caller]
    fn run_to_end(&self) -> crate::support::Finished {
        self.command(&["run", "--until", "end"]).run()
    }

    /// Also holds the exit status against the verdicts.
    #[track_caller]
    fn findings(&self) -> Vec<Finding> {
        let finished = self.command(&["check", "--json"]).run();
        assert!(!finished.stdout_bytes.is_empty(), "{}", finished.stderr);
        let findings = Vec::<Finding>::deserialize(&finished.json()["findings"]).unwrap();
        let has_failed = findings.iter().any(|finding| finding.verdict == "failure");
        finished.exits_with(has_failed.into(), &[]);
        findings
    }

    /// The warnings and failures.
    #[track_caller]
    fn problems(&self) -> Vec<Finding> {
        let mut findings = self.findings();
        findings.retain(|finding| ["warning", "failure"].contains(&&*finding.verdict));
        for finding in &findings {
            assert!(
                !finding.wanted.is_empty() && !finding.fix.is_empty(),
                "{finding:?}"
            );
            assert!(finding.code.is_some(), "{finding:?}");
        }
        findings
    }

    #[track_caller]
    fn assert_clean(&self) {
        let problems = self.problems();
        assert!(problems.is_empty(), "{problems:#?}");
    }

    #[track_caller]
    fn finds(&self, verdict: &str, subject: &str, phrase: &str) -> Finding {
        let findings = self.findings();
        let is_it = |finding: &&Finding| {
            (&*finding.verdict, &*finding.subject) == (verdict, subject)
                && finding.found.contains(phrase)
        };
        match findings.iter().find(is_it) {
            Some(finding) => finding.clone(),
            None => panic!("no {verdict} of {subject} with {phrase:?} in {findings:#?}"),
        }
    }

    /// Finds the problem, applies its fix as printed, and sees it gone.
    #[track_caller]
    fn mends(&mut self, (verdict, subject, phrase): (&str, &str, &str), mut target: Target<'_>) {
        let finding = self.finds(verdict, subject, phrase);
        for line in &finding.fix {
            let risky = [
                "ALTER ",
                "SET ",
                "restart ",
                "position set",
                "--alter --topic",
            ];
            let is_risky = risky.iter().any(|word| line.contains(word))
                && !["state topic", "topic size limit"].contains(&subject);
            assert!(!is_risky || finding.cost.is_some(), "{finding:?}");
            self.apply(line, &mut target);
        }
        let remaining = || {
            let mut problems = self.problems();
            problems.retain(|problem| problem.subject == subject);
            problems
        };
        // A broker takes a moment to apply what its controller has accepted.
        if matches!(target, Target::Kafka(_)) {
            wait_until(&format!("{finding:?} to be mended"), || {
                remaining().is_empty()
            });
        } else {
            let remaining = remaining();
            assert!(remaining.is_empty(), "after {finding:#?}: {remaining:#?}");
        }
    }

    #[track_caller]
    fn apply(&mut self, line: &str, target: &mut Target<'_>) {
        let words: Vec<_> = line.split(' ').collect();
        match (words.as_slice(), target) {
            ([flag, ..], _) if flag.starts_with("--") => {
                self.flags.extend(words.iter().map(ToString::to_string))
            }
            (["towpath", command @ ..], _) => _ = self.command(command).run().success(),
            (["restart", rest @ ..], Target::Server(server)) => {
                let options = rest.iter().filter(|word| word.starts_with("--"));
                server.restart_with(
                    &options
                        .map(|option| option.trim_end_matches(','))
                        .collect::<Vec<_>>(),
                );
            }
            (_, Target::Server(server)) => server.sql(line),
            (_, Target::Kafka(kafka)) => kafka.run_script(line),
            (_, Target::Flags) => panic!("{line:?} is not a flag"),
        }
    }
}

fn account(server: &Server, grants: &str) {
    server.sql(&format!(
        "DROP USER IF EXISTS cdc; CREATE USER cdc; {grants}"
    ));
}

fn on_a_server(flavor: Flavor) {
    let mut server = shop::server(flavor, &[]);
    source::a_ready_server_passes_and_nothing_is_written(&server);
    source::each_missing_grant(&mut server);
    if flavor != Flavor::Mysql57 {
        source::grants_through_roles(&mut server);
    }
    tables::grants_on_a_part(&mut server);
    source::log_settings(&mut server);
    tables::filters_keys_and_cascades(&mut server);
    position::a_running_pipeline_is_left_alone_and_its_id_is_taken(&server);
    position::a_lost_position(&server);
}

#[test]
fn mysql_5_7() {
    on_a_server(Flavor::Mysql57);
}

#[test]
fn mysql_8_0() {
    on_a_server(Flavor::Mysql80);
}

#[test]
fn mysql_8_4() {
    on_a_server(Flavor::Mysql84);
}

#[test]
fn mysql_9() {
    on_a_server(Flavor::Mysql9);
}

#[test]
fn mariadb() {
    on_a_server(Flavor::MariaDb);
}
