//! Medians, quartiles and ratios, as Markdown.

use std::ffi::OsStr;
use std::time::Duration;
use std::{fmt, fs, thread};

use super::process::{command, first_line};
use super::{Options, cache};
use crate::Result;

const MIB: f64 = 1024.0 * 1024.0;

/// In ascending order.
#[derive(Clone, Default)]
pub(super) struct Samples {
    values: Vec<f64>,
    unit: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    AtMost(f64),
    /// At most one part in so many.
    OneIn(f64),
    Below,
}

impl Samples {
    pub(super) fn time(&mut self, time: Duration) {
        self.add(time.as_secs_f64() * 1000.0, "ms");
    }

    pub(super) fn times(&mut self, times: &[Duration]) {
        times.iter().for_each(|&time| self.time(time));
    }

    pub(super) fn bytes(&mut self, bytes: u64) {
        self.add(bytes as f64 / MIB, "MiB");
    }

    fn add(&mut self, value: f64, unit: &'static str) {
        self.values.insert(self.values.partition_point(|&other| other < value), value);
        self.unit = unit;
    }

    pub(super) fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    fn quantile(&self, share: f64) -> f64 {
        let rank = share * self.values.len().saturating_sub(1) as f64;
        let at = |rank: f64| self.values.get(rank as usize).copied().unwrap_or(f64::NAN);
        at(rank.floor()) + rank.fract() * (at(rank.ceil()) - at(rank.floor()))
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [low, median, high] = [0.25, 0.5, 0.75].map(|share| rounded(self.quantile(share)));
        write!(out, "{median} {}", self.unit)?;
        if self.values.len() > 1 { write!(out, " ({low}–{high})") } else { Ok(()) }
    }
}

impl Target {
    fn is_met(self, ratio: f64) -> bool {
        match self {
            Self::AtMost(times) => ratio <= times,
            Self::OneIn(parts) => ratio * parts <= 1.0,
            Self::Below => ratio < 1.0,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AtMost(times) => write!(out, "At most {times}"),
            Self::OneIn(parts) => write!(out, "At most 1/{parts}"),
            Self::Below => write!(out, "Below 1"),
        }
    }
}

/// To three figures, or more where it has more before the point.
fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

pub(super) fn targets_heading() {
    println!("| Measure | Probatum | Against | Ratio | Target | Result |");
    println!("|---|---|---|---|---|---|");
}

pub(super) fn judge(measure: &str, ours: &Samples, other: &str, theirs: &Samples, target: Target) {
    let ratio = ours.median() / theirs.median();
    let result = if target.is_met(ratio) { "Met" } else { "**Missed**" };
    println!(
        "| {measure} | {ours} | {other}: {theirs} | {} | {target} | {result} |",
        rounded(ratio)
    );
}

/// How to read the tables, and what they were measured with.
pub(super) fn conditions(options: &Options, mut versions: Vec<String>) -> Result<()> {
    let field = |file: &str, name: &str| -> Result<String> {
        let text = fs::read_to_string(file)?;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
        Ok(value.map_or("unknown", |(_, value)| value.trim()).to_owned())
    };
    let (cores, processor) =
        (thread::available_parallelism()?, field("/proc/cpuinfo", "model name")?);
    let kib: f64 = field("/proc/meminfo", "MemTotal")?.trim_end_matches(" kB").parse()?;
    let kernel = first_line(command("uname").arg("-srm"))?;
    let disk = first_line(command("findmnt").args(["-no", "FSTYPE", "-T"]).arg(cache()?))?;
    let megabytes = fs::metadata(&options.binary)?.len() as f64 / 1e6;
    versions.insert(0, format!("{} ({megabytes:.1} MB)", version(&options.binary)?));
    versions.push(version("bwrap")?);

    println!(
        "\nMedians, with quartiles in brackets. The model is simulated, and answers at once.\n"
    );
    println!(
        "- Rounds: {}{}",
        options.rounds,
        if options.quick { ", at reduced sizes" } else { "" }
    );
    println!("- Versions: {}", versions.join(", "));
    println!("- Machine: {cores} cores of {processor}, {:.1} GiB, {kernel}, {disk}", kib / MIB);
    Ok(())
}

pub(super) fn version(program: impl AsRef<OsStr>) -> Result<String> {
    first_line(command(program).arg("--version"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_show_their_median_and_quartiles() {
        let mut samples = Samples::default();
        samples.times(&[400, 1, 20, 10].map(Duration::from_millis));
        assert_eq!(samples.to_string(), "15.0 ms (7.75–115)");
    }

    #[test]
    fn a_target_is_met_up_to_its_bound_and_never_without_samples() {
        let cases = [
            (Target::AtMost(2.0), 2.0, 2.01),
            (Target::OneIn(8.0), 0.125, 0.126),
            (Target::Below, 0.99, 1.0),
        ];
        for (target, met, missed) in cases {
            assert!(target.is_met(met) && !target.is_met(missed), "{target}");
            assert!(!target.is_met(Samples::default().median()), "{target}");
        }
    }
}
