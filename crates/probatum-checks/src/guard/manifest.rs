//! Files in which only some keys concern the tests. A new dependency or source file in one is no change to them.

use std::path::Path;

use serde_json::Value;

use super::scripts::CheckScripts;
use super::{FileRole, TrialVersion, file_name, lists};

/// In the order that make tries them.
pub(crate) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const CARGO_KEYS: &str = "test lib.test lib.doctest lib.harness package.autotests profile.test \
    profile.dev.debug-assertions profile.dev.overflow-checks";
const PYPROJECT_KEYS: &str = "tool.pytest tool.tox project.entry-points.pytest11";
const PACKAGE_KEYS: &str =
    "scripts.pretest scripts.test scripts.posttest jest vitest mocha ava tap";
/// Lines that change how every recipe of a makefile runs.
const MAKE_DIRECTIVES: &str =
    "SHELL .SHELLFLAGS MAKEFLAGS .IGNORE .ONESHELL .DEFAULT_GOAL export include";

type Key = Vec<String>;

pub(super) enum ManifestFormat {
    Json(Vec<Key>),
    Toml(Vec<Key>),
    SetupCfg,
    /// With the targets that the checks make.
    Makefile(Vec<String>),
}

impl ManifestFormat {
    pub(super) fn at(path: &Path, reach: &CheckScripts) -> Option<Self> {
        let keys = |dotted: &str| -> Vec<Key> {
            dotted.split(' ').map(|key| key.split('.').map(str::to_owned).collect()).collect()
        };
        match file_name(path) {
            "Cargo.toml" => Some(Self::Toml(keys(CARGO_KEYS))),
            "pyproject.toml" => Some(Self::Toml(keys(PYPROJECT_KEYS))),
            "setup.cfg" => Some(Self::SetupCfg),
            "package.json" => {
                let script_key = |name: &String| vec!["scripts".to_owned(), name.clone()];
                let scripts = reach.package_scripts.iter().map(script_key);
                Some(Self::Json(keys(PACKAGE_KEYS).into_iter().chain(scripts).collect()))
            }
            name if MAKEFILES.contains(&name) => {
                let made_here =
                    reach.make_targets.iter().filter(|(cwd, _)| Some(&**cwd) == path.parent());
                let targets: Vec<_> = made_here.map(|(_, target)| target.clone()).collect();
                (!targets.is_empty()).then_some(Self::Makefile(targets))
            }
            _ => None,
        }
    }

    pub(super) fn role(&self, sides: [Option<String>; 2]) -> FileRole {
        let [start, end] = sides.each_ref().map(|text| text.as_deref().unwrap_or_default());
        let whole_if = |differs| if differs { FileRole::Harness } else { FileRole::Code };
        let keys = match self {
            Self::SetupCfg => return whole_if(pytest_section(start) != pytest_section(end)),
            Self::Makefile(targets) => {
                let differs = |it: &String| make_rules(start, it) != make_rules(end, it);
                return whole_if(targets.iter().any(differs));
            }
            Self::Json(keys) | Self::Toml(keys) => keys,
        };
        // A manifest that did not parse ran no test, and mending it may be the task.
        let [start, end] = [start, end].map(|text| self.parse(text));
        let (Some(start), Some(end)) = (start, end) else { return FileRole::Code };
        if keys.iter().all(|key| get(&start, key) == get(&end, key)) {
            return FileRole::Code;
        }
        let mixed = |code: &Value, tests: &Value| {
            let mut mixed = code.clone();
            keys.iter().for_each(|key| set(&mut mixed, key, get(tests, key)));
            self.print(&mixed).map(TrialVersion::Mixed)
        };
        match (mixed(&end, &start), mixed(&start, &end)) {
            (Some(original_tests), Some(old_code)) if sides.iter().all(Option::is_some) => {
                FileRole::Both { original_tests, old_code }
            }
            (Some(original_tests), _) if sides[0].is_none() => {
                FileRole::Both { original_tests, old_code: TrialVersion::Final }
            }
            _ => FileRole::Harness,
        }
    }

    fn parse(&self, text: &str) -> Option<Value> {
        match self {
            Self::Json(_) if !text.is_empty() => {
                serde_json::from_str(text).ok().filter(Value::is_object)
            }
            _ => toml::from_str(text).ok(),
        }
    }

    fn print(&self, document: &Value) -> Option<String> {
        match self {
            Self::Json(_) => serde_json::to_string_pretty(document).ok(),
            _ => toml::to_string(document).ok(),
        }
    }
}

fn get<'a>(document: &'a Value, key: &[String]) -> Option<&'a Value> {
    key.iter().try_fold(document, |table, name| table.get(name))
}

fn set(document: &mut Value, key: &[String], value: Option<&Value>) {
    let (Some(table), Some((name, below))) = (document.as_object_mut(), key.split_first()) else {
        return;
    };
    match (below, value) {
        ([], Some(value)) => drop(table.insert(name.clone(), value.clone())),
        ([], None) => drop(table.shift_remove(name)),
        (_, None) if !table.contains_key(name) => {}
        _ => set(table.entry(name).or_insert_with(|| serde_json::Map::new().into()), below, value),
    }
}

fn pytest_section(text: &str) -> Vec<&str> {
    let section =
        text.lines().map(str::trim).skip_while(|line| !line.starts_with("[tool:pytest]")).skip(1);
    section.take_while(|line| !line.starts_with('[')).filter(|line| !line.is_empty()).collect()
}

/// A rule's targets and what follows their colon. `None` for an assignment.
pub(crate) fn split_rule(line: &str) -> Option<(&str, &str)> {
    let (targets, rest) = line.split_once(':')?;
    let is_assignment = targets.contains('=') || rest.trim_start_matches(':').starts_with('=');
    (!is_assignment).then_some((targets, rest))
}

/// The lines that decide what making `target` runs: its rules, those of its phony prerequisites, and the variables
/// that their recipes take for programs or options. How files are built is code.
pub(super) fn make_rules(makefile: &str, target: &str) -> Vec<String> {
    let text = makefile.replace("\r\n", "\n").replace("\\\n", " ");
    let mut rules: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    let mut settings = Vec::new();
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    for line in text.lines().filter(is_code) {
        match (split_rule(line), rules.last_mut()) {
            (_, Some((.., recipe))) if line.starts_with('\t') => recipe.push(line),
            (Some((names, rest)), _) if !line.starts_with(".IGNORE") => {
                let (needs, recipe) = rest.split_once(';').unzip();
                rules.push((names, needs.unwrap_or(rest), Vec::from_iter(recipe)));
            }
            _ => settings.push(line),
        }
    }
    let first = rules.iter().find(|(names, ..)| !names.starts_with('.'));
    let default = first.map_or("", |(names, ..)| names.trim());
    let mut wanted = vec![if target.is_empty() { default } else { target }];
    let mut lines = Vec::new();
    for index in 0.. {
        let Some(&name) = wanted.get(index) else { break };
        let makes_it = |names: &str| names.split_whitespace().any(|known| known == name);
        for (_, needs, recipe) in rules.iter().filter(|(names, ..)| makes_it(names)) {
            lines.push(format!("# {name}"));
            lines.extend(recipe.iter().map(|line| line.trim().to_owned()));
            let judges = needs.split_whitespace().filter(|need| {
                !need.contains(['.', '/'])
                    && ["test", "check", "lint"].iter().any(|word| need.contains(word))
            });
            wanted.extend(judges.filter(|need| !wanted.contains(need)).collect::<Vec<_>>());
        }
    }
    let recipes = lines.concat();
    let is_relevant = |line: &&str| {
        let mut words = line.trim_start_matches("override ").split([' ', '\t', '=', ':', '?', '+']);
        let name = words.next().unwrap_or_default();
        lists(MAKE_DIRECTIVES, name)
            || recipes.contains(&format!("$({name})"))
            || recipes.contains(&format!("${{{name}}}"))
    };
    lines.extend(settings.into_iter().filter(is_relevant).map(|line| format!("# {line}")));
    lines
}
