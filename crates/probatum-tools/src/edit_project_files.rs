//! `edit_project_files`: changes several files, all or none.

use probatum_core::{Effect, Place, Reach};
use probatum_gate::{Call, Definition, Intent, Tool, ToolContext, ToolError, ToolResult};
use probatum_workspace::{ChangeSet, Replacement};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shared::edits::{self, EditedFiles};
use crate::shared::{encoding, file_path};

const MOST_CHANGES: usize = 200;

pub(crate) struct EditProjectFiles;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    changes: Vec<Change>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    kind: ChangeKind,
    path: String,
    to: Option<String>,
    content: Option<String>,
    edits: Option<Vec<TextEdit>>,
    expected_read_revision: Option<u32>,
    encoding: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ChangeKind {
    Edit,
    Create,
    Delete,
    Rename,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TextEdit {
    old_text: String,
    new_text: String,
}

/// A change with just the fields that its kind takes.
enum FileOperation<'a> {
    Edit(&'a [TextEdit]),
    Create(&'a str),
    Delete,
    Rename(Place),
}

impl Change {
    fn resolve(&self, run: &ToolContext) -> Result<(Place, FileOperation<'_>), ToolError> {
        let workspace = run.workspace();
        // Some models fill in every field, and leave the ones that they do not mean empty.
        let to = self.to.as_deref().filter(|to| !to.is_empty());
        let edits = self.edits.as_deref().filter(|edits| !edits.is_empty());
        Ok(match (self.kind, to, self.content.as_deref(), edits) {
            (ChangeKind::Edit, None, None | Some(""), Some(edits)) => {
                (workspace.locate(&self.path)?, FileOperation::Edit(edits))
            }
            (ChangeKind::Create, None, Some(content), None) => {
                (workspace.locate(file_path(&self.path)?)?, FileOperation::Create(content))
            }
            (ChangeKind::Delete, None, None | Some(""), None) => {
                (workspace.locate_name(&self.path)?, FileOperation::Delete)
            }
            (ChangeKind::Rename, Some(to), None | Some(""), None) => (
                workspace.locate_name(&self.path)?,
                FileOperation::Rename(workspace.locate_name(file_path(to)?)?),
            ),
            _ => {
                let rule =
                    "edit takes `edits`, create `content`, rename `to`, and delete none of them";
                return Err(ToolError::invalid(format!("the change to {}: {rule}", self.path)));
            }
        })
    }
}

fn plan(changes: &[Change], run: &ToolContext) -> Result<ChangeSet, ToolError> {
    let (workspace, mut planned) = (run.workspace(), ChangeSet::masking(run.secrets()));
    for change in changes {
        let (place, step) = change.resolve(run)?;
        planned.encoding = encoding(change.encoding.as_deref())?;
        let fence = edits::fence(run, &place, change.expected_read_revision);
        match step {
            FileOperation::Edit(edits) => {
                let replacements = edits.iter().map(|TextEdit { old_text, new_text }| {
                    Replacement { old_text, new_text, replace_all: false }
                });
                planned.edit(workspace, &place, fence, &replacements.collect::<Vec<_>>())?;
            }
            FileOperation::Create(content) => planned.create(workspace, &place, content)?,
            FileOperation::Delete => planned.delete(workspace, &place, fence)?,
            FileOperation::Rename(to) => planned.rename(workspace, &place, fence, &to)?,
        }
    }
    Ok(planned)
}

impl Tool for EditProjectFiles {
    type Args = Args;
    type Fields = EditedFiles;

    fn definition(&self) -> Definition {
        Definition::new("edit_project_files", Reach::Edits, "Change several files, all or nothing.")
            .for_coding()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        if !(1..=MOST_CHANGES).contains(&args.changes.len()) {
            let message = format!("changes must hold from 1 to {MOST_CHANGES} changes");
            return Err(ToolError::invalid(message));
        }
        let mut places = Vec::new();
        for change in &args.changes {
            let (place, step) = change.resolve(run)?;
            places.push(place);
            if let FileOperation::Rename(to) = step {
                places.push(to);
            }
        }
        let mut intent = edits::intent(places.clone());
        if args.dry_run {
            intent.effects = places.into_iter().map(Effect::Read).collect();
        }
        Ok(intent)
    }

    fn edits(&self, args: &Args, run: &ToolContext) -> Result<ChangeSet, ToolError> {
        if args.dry_run { Ok(ChangeSet::default()) } else { plan(&args.changes, run) }
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        if args.dry_run {
            return Ok(edits::previewed(call.run, &plan(&args.changes, call.run)?));
        }
        Ok(edits::applied(call))
    }
}
