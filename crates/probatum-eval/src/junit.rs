//! The report as JUnit XML: a suite for each scenario, and a case for each attempt.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::formatting::escape_controls;
use crate::report::{AttemptFigures, ScenarioReport};
use crate::{Attempt, Report, Status};

fn seconds(milliseconds: u64) -> String {
    format!("{:.3}", milliseconds as f64 / 1000.0)
}

fn element<W: Write>(
    xml: &mut Writer<W>,
    name: &str,
    attributes: &[(&str, String)],
    content: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let attributes: Vec<_> =
        attributes.iter().map(|(name, value)| (*name, escape_controls(value))).collect();
    let attributes = attributes.iter().map(|(name, value)| (*name, value.as_str()));
    xml.create_element(name).with_attributes(attributes).write_inner_content(content).map(drop)
}

fn counts(name: &str, figures: &AttemptFigures) -> [(&'static str, String); 5] {
    [
        ("name", name.to_owned()),
        ("tests", figures.attempts.to_string()),
        ("failures", figures.failed.to_string()),
        ("errors", figures.errors.to_string()),
        ("time", seconds(figures.duration_ms)),
    ]
}

pub fn write_junit(report: &Report, out: impl Write) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let name = if report.subject.simulated { "probatum eval (simulated)" } else { "probatum eval" };
    element(&mut xml, "testsuites", &counts(name, &report.figures), |xml| {
        report.scenarios.iter().try_for_each(|scenario| suite(xml, report, scenario))
    })?;
    writeln!(xml.into_inner())
}

fn suite<W: Write>(
    xml: &mut Writer<W>,
    report: &Report,
    scenario: &ScenarioReport,
) -> io::Result<()> {
    element(xml, "testsuite", &counts(&scenario.id, &scenario.figures), |xml| {
        element(xml, "properties", &[], |xml| {
            report.provenance().into_iter().try_for_each(|(name, value)| {
                let attributes = [("name", name), ("value", &escape_controls(&value))];
                xml.create_element("property").with_attributes(attributes).write_empty().map(drop)
            })
        })?;
        scenario.results.iter().try_for_each(|attempt| case(xml, &scenario.id, attempt))
    })
}

fn case<W: Write>(xml: &mut Writer<W>, scenario: &str, attempt: &Attempt) -> io::Result<()> {
    let name = format!("{scenario} #{}", attempt.repetition);
    let time = seconds(attempt.duration_ms);
    let attributes = [("classname", scenario.to_owned()), ("name", name), ("time", time)];
    element(xml, "testcase", &attributes, |xml| {
        let kind = match attempt.status {
            Status::Pass => return Ok(()),
            Status::Fail => "failure",
            Status::Error => "error",
        };
        let causes = escape_controls(&attempt.causes().join("\n"));
        let message = ("message", causes.lines().next().unwrap_or_default());
        let element = xml.create_element(kind).with_attribute(message);
        element.write_text_content(BytesText::new(&causes)).map(drop)
    })
}
