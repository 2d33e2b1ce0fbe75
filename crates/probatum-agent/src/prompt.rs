//! Writes the system prompt, which stays the same for the whole run so that prompt caches hit.

use probatum_core::Command;
use probatum_gate::Run;

const WORKING_RULES: &str = include_str!("prompt.md");
const READING_RULES: &str = include_str!("prompt_read_only.md");
/// Longer instructions are left for the model to read in pages.
const LONGEST_INSTRUCTIONS: usize = 32 << 10;
const MOST_NESTED_INSTRUCTIONS: usize = 30;

pub(crate) fn system(run: &Run) -> String {
    let list = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let checks =
        run.checks().iter().map(|check| format!("`{}`", Command::Argv(check.command.clone())));
    let outputs = run.read(|state| state.outputs().into_iter().map(str::to_owned).collect());
    let instructions = run.instructions();
    let nested = instructions
        .nested
        .iter()
        .take(MOST_NESTED_INSTRUCTIONS)
        .map(|path| path.display().to_string());

    let facts = [
        Some(format!("Project: {}", run.workspace().root().display())),
        Some(format!("Checks: {}", list(checks.collect()).as_deref().unwrap_or("none"))),
        list(outputs).map(|outputs| format!("Required outputs: {outputs}")),
        list(nested.collect())
            .map(|nested| format!("Read before working in their directories: {nested}")),
        instructions.root.map(|(name, text)| match text.len() {
            ..=LONGEST_INSTRUCTIONS => format!("\n{name}:\n{text}"),
            _ => format!("Read {name} first."),
        }),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let rules = if run.is_read_only() { READING_RULES } else { WORKING_RULES };
    run.secrets().mask(&format!("{rules}\n{}", facts.join("\n"))).into_owned()
}
