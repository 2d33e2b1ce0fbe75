//! Inspects a git config file and those that it includes.

use std::collections::BTreeSet;
use std::path::Path;

use probatum_core::worktree_git_dir;

use super::git_config_syntax::{self, Setting, SettingKind};
use super::inspector::{CodeTrigger, FileAsRead};
use super::planted_file::PutBackMethod;
use super::repository_walk::RepositoryWalk;

/// Git's own limit.
const DEEPEST_INCLUDE: usize = 10;
const MOST_KEYS_NAMED: usize = 5;
const LONGEST_KEY: usize = 100;

impl RepositoryWalk<'_> {
    /// The settings that name other files or directories, except planted ones. An include counts whatever its
    /// condition.
    pub(super) fn config(&mut self, base: &Path, path: &Path, depth: usize) -> BTreeSet<Setting> {
        let named = base.join(path);
        if let Some(settings) = self.configs.get(&named) {
            return settings.clone();
        }
        self.configs.insert(named.clone(), BTreeSet::new());
        let directory = self.inspector.resolve(base, path.parent().unwrap_or(path));
        let found = self.inspector.read(base, path);
        let Some((directory, found)) = directory.zip(found) else { return BTreeSet::new() };
        let mut settings = BTreeSet::new();
        for setting in self.sound_settings(&directory, &found) {
            match setting.meaning() {
                SettingKind::Include if depth < DEEPEST_INCLUDE => {
                    let included = self.inspector.scope.expand(setting.value());
                    settings.extend(self.config(&directory, &included, depth + 1));
                }
                SettingKind::Harmless | SettingKind::Include | SettingKind::Unknown => {}
                _ => drop(settings.insert(setting)),
            }
        }
        self.configs.insert(named, settings.clone());
        settings
    }

    fn sound_settings(&mut self, directory: &Path, found: &FileAsRead) -> Vec<Setting> {
        let Some(settings) = found.bytes.as_deref().and_then(git_config_syntax::parse) else {
            self.inspector.admits_whole(found, "config that cannot be parsed");
            return Vec::new();
        };
        let (sound, planted): (Vec<_>, Vec<_>) =
            settings.into_iter().partition(|it| self.is_sound(directory, &found.path, it));
        if planted.is_empty() {
            self.inspector.keep(found);
        } else {
            // Only the key is reported: the value may be a secret, and the evidence has it.
            let key =
                |it: &Setting| format!("{:.LONGEST_KEY$}", String::from_utf8_lossy(&it.key()));
            let keys: Vec<_> = planted.iter().take(MOST_KEYS_NAMED).map(key).collect();
            let rest = sound.iter().flat_map(Setting::write).collect();
            let remedy = PutBackMethod::Rewrite(rest, found.version.attributes);
            self.inspector.mark_planted(found, &keys.join(", "), remedy);
        }
        sound
    }

    fn is_sound(&mut self, directory: &Path, file: &Path, setting: &Setting) -> bool {
        let parts = [&setting.key()[..], setting.value()];
        match setting.meaning() {
            SettingKind::Harmless | SettingKind::Remote => true,
            SettingKind::Worktree => {
                let trigger = CodeTrigger::local(&parts);
                let is_own = self.is_checkout_of(directory, setting.value());
                if is_own {
                    self.inspector.approve(file, &trigger);
                }
                is_own || self.inspector.admits(file, &trigger)
            }
            // A worktree's copy of the config names the same includes from further down.
            SettingKind::Include if worktree_git_dir::is_private(directory) => {
                let [key, mut path] = parts;
                while let Some(rest) = path.strip_prefix(worktree_git_dir::TO_REPOSITORY.as_bytes())
                {
                    path = rest;
                }
                self.inspector.admits(file, &CodeTrigger::portable(&[key, path]))
            }
            _ => self.inspector.admits(file, &CodeTrigger::portable(&parts)),
        }
    }
}
