//! `towpath check`

use clap::{ArgMatches, Command};
use serde_json::json;

use super::arguments::{self, switch};
use super::{Result, block_on, fault, print, print_json, unused_flags};
use crate::config::{self, keys};
use crate::error_code::ErrorCode;
use crate::escape;
use crate::preflight::{Finding, Report, Verdict};
use crate::state::StateDirectory;
use crate::tools::check;
use crate::wording::counted;

const EXAMPLES: &str = "Give it the settings that you will give to run. It writes no data, and is safe beside a running pipeline.

Examples:
  towpath check --source mysql://cdc@db.internal --sink kafka://kafka:9092 --include 'shop\\..*'
  towpath check --config shop.toml && towpath run --config shop.toml";

pub fn command() -> Command {
    let command = Command::new("check")
        .about("Test whether everything is ready for a run, and print the fix for what is not")
        .after_help(EXAMPLES)
        .arg(switch("json", "Print one JSON object"));
    arguments::with_pipeline_settings(command, &[&keys::DELIVERY, &keys::INCLUDE, &keys::EXCLUDE])
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let values = arguments::all_values(matches)?;
    let pipelines = config::all_pipelines(&values)?;
    unused_flags::warn(matches, &values, "check", unused_flags::by_run);
    // A process that is running has the port itself.
    let is_running = (pipelines.iter()).any(|one| StateDirectory::is_in_use(&one.state_directory));
    let mut listen = config::process_setting(&values, &keys::LISTEN)?.filter(|_| !is_running);
    let mut unready = Vec::new();
    for (index, settings) in pipelines.into_iter().enumerate() {
        let name = settings.name.clone();
        let mut report = block_on(check::check(settings, listen.take().as_deref()))?;
        report.section("Settings");
        for problem in config::placeholders(&values[index]) {
            report
                .error("secrets", ErrorCode::Placeholder.error(problem))
                .wanted("the secret itself");
        }
        let failures = report.count(Verdict::Failure);
        if matches.get_flag("json") {
            let json = json!({"name": name, "ready": failures == 0, "findings": report.findings});
            print_json(&json)?;
        } else {
            let separator = if index > 0 { "\n" } else { "" };
            print(&format!("{separator}{}", as_text(&name, &report)))?;
        }
        if failures > 0 {
            unready.push(format!("{name} has {}", counted(failures, "failure")));
        }
    }
    match unready.is_empty() {
        true => Ok(()),
        false => Err(fault(
            ErrorCode::NotReady.error(format!("not ready: {}", unready.join(", "))),
        )),
    }
}

fn as_text(name: &str, report: &Report) -> String {
    let mut lines = Vec::new();
    for section in report.findings.chunk_by(|a, b| a.section == b.section) {
        lines.push(section[0].section.clone());
        lines.extend(section.iter().flat_map(finding_lines));
    }
    let failures = report.count(Verdict::Failure);
    lines.push(String::new());
    lines.push(format!(
        "{name} is {}: {}, {}, {} untested",
        if failures == 0 { "ready" } else { "not ready" },
        counted(failures, "failure"),
        counted(report.count(Verdict::Warning), "warning"),
        report.count(Verdict::Untested)
    ));
    escape::lines(&lines)
}

fn finding_lines(finding: &Finding) -> Vec<String> {
    let Finding { subject, found, .. } = finding;
    let mark = match finding.verdict {
        Verdict::Ok => return vec![format!("  ok    {subject}: {found}")],
        Verdict::Untested => return vec![format!("  ?     {subject}: {found}")],
        Verdict::Warning => "WARN",
        Verdict::Failure => "FAIL",
    };
    let code = finding.code.map(|code| format!(" ({code})"));
    let mut lines = vec![format!("  {mark}  {subject}{}", code.unwrap_or_default())];
    let mut add = |label: &str, text: &str| lines.push(format!("          {label:8}{text}"));
    add("found", found);
    add("wanted", &finding.wanted);
    // The cost comes first, so that it is read before a long fix is pasted.
    finding.cost.iter().for_each(|cost| add("cost", cost));
    for (index, fix) in finding.fix.iter().enumerate() {
        add(if index == 0 { "fix" } else { "" }, fix);
    }
    lines
}
