//! The first page of `--help`, which groups the commands.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use super::Cli;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Every day", &["check", "run", "chat", "diff", "undo", "resume", "approve"]),
    ("Set up", &["demo", "hook", "doctor", "init", "trust", "grants", "completions"]),
    ("Earlier runs", &["runs", "show", "apply", "redo", "reconcile", "gc"]),
    ("Proofs", &["export", "verify", "key"]),
    ("Other agents, editors and programs", &["wrap", "acp", "mcp", "worker"]),
    ("Servers", &["serve", "runner", "access"]),
    ("Evaluation", &["eval", "eval-worker", "bench"]),
];

/// The command line, with its commands under headings. clap has no such headings, so each group is rendered alone.
pub(crate) fn grouped_command() -> Command {
    let cli = Cli::command();
    let mut groups = String::new();
    for (heading, names) in GROUPS {
        let members = names.iter().filter_map(|name| cli.find_subcommand(name)).zip(0..);
        let group = Command::new("probatum")
            .subcommands(members.map(|(member, order)| member.clone().display_order(order)))
            .disable_help_subcommand(true);
        let rows = group.help_template("{subcommands}").render_help();
        let style = cli.get_styles().get_header();
        writeln!(groups, "{style}{heading}:{style:#}\n{}", rows.ansi()).ok();
    }
    let style = *cli.get_styles().get_header();
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{style}Options:{style:#}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_once() {
        let (cli, help) = (Cli::command(), grouped_command().render_help().to_string());
        for command in cli.get_subcommands().filter(|it| !it.is_hide_set()) {
            let row = format!("\n  {} ", command.get_name());
            assert_eq!(help.matches(&row).count(), 1, "{row:?} in {help}");
        }
    }
}
