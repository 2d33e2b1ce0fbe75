//! The release gates. `docs/contributing/releasing.md` says what each requires of a commit.

pub(crate) mod acceptance;
pub(crate) mod certify;
pub(crate) mod check;
pub(crate) mod coverage;
pub(crate) mod evidence;
mod examples;
pub(crate) mod package;
pub(crate) mod terminal;

use crate::Result;
use crate::repository::Revision;

const ROUNDS: u32 = 3;

/// A named part of a gate.
type Step = (&'static str, fn() -> Result);

pub(crate) fn stability() -> Result {
    (1..=ROUNDS).try_for_each(|round| {
        eprintln!("== round {round} of {ROUNDS}");
        crate::test_suite::run(&["--no-skips"])
            .map_err(|_| format!("the suite failed in round {round}").into())
    })
}

pub(crate) fn release() -> Result {
    let revision = Revision::current()?;
    revision.require_committed()?;
    // This evidence is made on other machines, so its absence is reported before the hour that the gates take.
    acceptance::require_outside_evidence(&revision)?;
    let gates: [Step; 5] = [
        ("check", || check::run(&[])),
        ("stability", stability),
        ("coverage", || coverage::run(false)),
        ("package", package::run),
        ("acceptance", || acceptance::run(true)),
    ];
    for (name, gate) in gates {
        eprintln!("==== {name}");
        gate().map_err(|error| format!("{name}: {error}"))?;
    }
    if Revision::current()? != revision {
        return Err("the files changed while the gates ran".into());
    }
    println!("{} may be released as {}", revision.commit, revision.version);
    Ok(())
}

fn fail_if_any(faults: Vec<String>) -> Result {
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n       ").into()) }
}
