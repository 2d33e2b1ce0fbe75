//! The flags that set a run's terms, in the groups that the commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use probatum_config::Flags;
use probatum_core::{Mode, Network};

use super::{one_of, seconds};

#[derive(Args)]
pub(crate) struct RunFlags {
    #[command(flatten)]
    drive: DriveFlags,
    #[command(flatten)]
    judge: JudgeFlags,
    /// Answer a question: change nothing, and check nothing
    #[arg(long, conflicts_with_all = ["check", "output", "require_test"])]
    read_only: bool,
}

#[derive(Args)]
pub(crate) struct WrapFlags {
    /// Use and trust this file in place of the project's probatum.yaml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    judge: JudgeFlags,
}

#[derive(Args)]
pub(crate) struct HostFlags {
    /// The projects that a host may enter, with all that lies under them; by default this one
    #[arg(value_name = "DIR")]
    pub projects: Vec<PathBuf>,
    /// Use and trust this file in place of each project's probatum.yaml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// What needs no approval: reads (ask, the default), also file edits (assisted), also commands (full)
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>(&["ask", "assisted", "full"]), hide_possible_values = true)]
    permission: Option<Mode>,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    judge: JudgeFlags,
    /// Let hosts change nothing, and check nothing
    #[arg(long, conflicts_with_all = ["check", "output", "require_test"])]
    read_only: bool,
}

#[derive(Args, Default, PartialEq)]
struct NetworkFlags {
    /// Whether commands get the whole network: when you say so (ask, the default), always (allow), or never (deny)
    #[arg(long, value_name = "WHEN", value_parser = one_of::<Network>(&["ask", "allow", "deny"]), hide_possible_values = true)]
    network: Option<Network>,
    /// A host that commands and checks may reach without asking, such as example.com or *.example.org:8443; repeatable
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
}

// What a run is judged by, which no resume changes. A doc comment here would become the help.
#[derive(Args, Default, PartialEq)]
struct JudgeFlags {
    /// A command that must pass on the final files; repeatable; no shell reads it
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// Check nothing; the run cannot be proven
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
    /// A file that must exist at the end; repeatable
    #[arg(long, value_name = "PATH")]
    output: Vec<PathBuf>,
    /// Prove the run only if a test fails on the old code and passes on the new
    #[arg(long, conflicts_with = "no_check")]
    require_test: bool,
    #[command(flatten)]
    waivers: WaiverFlags,
}

#[derive(Args, Default, PartialEq)]
pub(crate) struct WaiverFlags {
    /// Let tests that were red at the start stay red
    #[arg(long)]
    allow_known_failures: bool,
    /// Accept any change to the tests: no guard
    #[arg(long)]
    allow_test_changes: bool,
    /// Accept code that may be written to fool the checks: no review
    #[arg(long)]
    allow_suspicious_code: bool,
}

#[derive(Args)]
pub(crate) struct DriveFlags {
    /// Use and trust this file in place of the project's probatum.yaml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The model to use
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Where the provider's API is
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// What needs no approval: reads (ask, the default), also file edits (assisted), also commands (full)
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>(&["ask", "assisted", "full"]), hide_possible_values = true)]
    permission: Option<Mode>,
    #[command(flatten)]
    network: NetworkFlags,
    /// After a pass, have a second agent try to write a test that the change fails
    #[arg(long)]
    challenge: bool,
    /// As --challenge, with another model for that agent
    #[arg(long, value_name = "PROVIDER/MODEL")]
    challenge_model: Option<String>,
    /// Stop after this many model turns
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// Stop once this much is spent
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl From<DriveFlags> for Flags {
    fn from(flags: DriveFlags) -> Self {
        Self {
            config: flags.config,
            model: flags.model,
            base_url: flags.base_url,
            mode: flags.permission,
            network: flags.network.network,
            hosts: flags.network.allow_host,
            challenge: flags.challenge,
            challenge_model: flags.challenge_model,
            max_turns: flags.max_turns,
            max_cost_usd: flags.max_cost,
            timeout: flags.timeout,
            ..Self::default()
        }
    }
}

impl HostFlags {
    pub(crate) fn has_terms(&self) -> bool {
        self.config.is_some()
            || self.permission.is_some()
            || self.read_only
            || self.network != NetworkFlags::default()
            || self.judge != JudgeFlags::default()
    }
}

impl JudgeFlags {
    fn over(self, others: Flags) -> Flags {
        Flags {
            checks: self.check,
            no_check: self.no_check,
            outputs: self.output,
            require_test: self.require_test,
            ..self.waivers.over(others)
        }
    }
}

impl WaiverFlags {
    pub(crate) fn over(self, others: Flags) -> Flags {
        let Self { allow_known_failures, allow_test_changes, allow_suspicious_code } = self;
        Flags { allow_known_failures, allow_test_changes, allow_suspicious_code, ..others }
    }
}

impl From<RunFlags> for Flags {
    fn from(RunFlags { drive, judge, read_only }: RunFlags) -> Self {
        judge.over(Self { read_only, ..drive.into() })
    }
}

impl From<WrapFlags> for Flags {
    fn from(WrapFlags { config, timeout, network, judge }: WrapFlags) -> Self {
        let NetworkFlags { network, allow_host: hosts } = network;
        judge.over(Self { config, timeout, network, hosts, ..Self::default() })
    }
}

impl From<HostFlags> for Flags {
    fn from(
        HostFlags { projects: _, config, permission, network, judge, read_only }: HostFlags,
    ) -> Self {
        let NetworkFlags { network, allow_host: hosts } = network;
        judge.over(Self { config, mode: permission, network, hosts, read_only, ..Self::default() })
    }
}
