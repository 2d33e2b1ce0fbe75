//! The host benchmark's report, for a person.

use probatum_bench::{Matrix, Report, Sample, Status};
use probatum_render::text::{self, BAD, FAINT, GOOD, WARY, name_of, paint, table};

const MOST_SAMPLES_EXPLAINED: usize = 20;

fn title(sample: &Sample) -> String {
    let mark = match sample.status {
        Status::Pass => paint(GOOD, "✓"),
        Status::Fail => paint(BAD, "✗"),
        Status::Partial | Status::Unsupported => paint(WARY, "!"),
    };
    let (case, lane) = (text::line(&sample.case_id), name_of(sample.lane));
    format!("{mark} {case} · {lane} #{} · {}", sample.repetition, name_of(sample.status))
}

pub(crate) fn progress(sample: &Sample, taken: usize, all: usize) -> String {
    format!("{} {}", title(sample), paint(FAINT, format!("({taken} of {all})")))
}

pub(crate) fn report(report: &Report, strict: Option<&Matrix>) -> String {
    let head =
        ["CASE", "LANE", "PASSED", "IN CODE", "CALLS", "NESTED", "BYTES SENT", "RECEIVED", "MS"];
    let rows = report.lanes.iter().map(|lane| {
        let figure =
            |figure: Option<u64>| figure.map_or("-".to_owned(), |figure| figure.to_string());
        [
            lane.case_id.clone(),
            name_of(lane.lane),
            format!("{}/{}", lane.passed, lane.samples),
            format!("{}/{}", lane.used_code_mode, lane.samples),
            figure(lane.calls),
            figure(lane.nested_calls),
            figure(lane.bytes_sent),
            figure(lane.bytes_received),
            figure(lane.milliseconds),
        ]
    });
    let mut lines = table([head.map(str::to_owned)].into_iter().chain(rows).collect());

    let short = report.samples.iter().filter(|sample| sample.status != Status::Pass);
    let explained = Vec::from_iter(
        short.map(|sample| format!("\n{}\n  {}", title(sample), sample.causes().join("\n  "))),
    );
    let (all, passed) = (report.samples.len(), report.samples.len() - explained.len());
    lines.extend(text::at_most(MOST_SAMPLES_EXPLAINED, explained));

    let gate = strict.map(|matrix| match report.strict_passed {
        Some(true) => paint(GOOD, "passed"),
        _ if report.fills(matrix) => paint(BAD, "failed: not every sample passed"),
        _ => paint(BAD, "failed: the samples are not exactly the requested ones"),
    });
    let simulated =
        report.simulated.then(|| paint(WARY, "simulated: no real model chose these calls"));
    let cases = format!("{}, version {}", text::line(&report.target), report.manifest_version);
    let sections = [
        ("Strict", Vec::from_iter(gate)),
        ("Driver", [text::line(&report.driver)].into_iter().chain(simulated).collect()),
        ("Figures", vec!["medians over the samples that passed".to_owned()]),
        ("Cases", vec![cases]),
        ("Build", vec![text::line(&report.source_revision)]),
    ];
    let all = text::count(all as u64, "sample");
    lines.push(format!("\n{passed} of {all} passed{}", text::sections(sections)));
    lines.join("\n")
}
