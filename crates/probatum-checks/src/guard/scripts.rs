//! Follows a check's command, through shells, package scripts and makefiles, to the files that do its judging.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use probatum_core::{Check, simple_commands};
use regex::Regex;

use super::manifest::{MAKEFILES, make_rules};
use super::{ComparedTrees, TreeSide, file_name};

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const INTERPRETERS: [&str; 9] =
    ["node", "tsx", "ts-node", "ruby", "perl", "php", "lua", ".", "source"];
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const WRAPPERS: [&str; 9] =
    ["env", "exec", "time", "timeout", "nice", "npx", "uv", "poetry", "run"];
/// The word after one of these is a file that the runner obeys.
const LOADING_FLAGS: [&str; 7] =
    ["-c", "--config", "--config-file", "-r", "--require", "--import", "--loader"];
const DEEPEST: u8 = 6;

/// The scripts and make targets that the checks run, as the project was at the start.
#[derive(Default)]
pub(super) struct CheckScripts {
    pub scripts: BTreeSet<PathBuf>,
    pub package_scripts: BTreeSet<String>,
    /// With the directory that make runs in. An empty name is its default target.
    pub make_targets: BTreeSet<(PathBuf, String)>,
    /// The targets that are not phony, so that a new file of that name would keep their recipes from running.
    pub unmade_targets: BTreeSet<PathBuf>,
    /// A script or recipe of the project's own was found.
    pub has_recipe: bool,
    /// All the commands and scripts, as they are written.
    pub text: String,
}

impl CheckScripts {
    pub(super) fn of(checks: &[Check], trees: &dyn ComparedTrees) -> Self {
        let mut reach = Self::default();
        for check in checks {
            let cwd = resolve(&check.cwd, ".").unwrap_or_default();
            let mut walk = CommandWalk { reach: &mut reach, trees, cwd, depth: 0 };
            walk.command(&check.command, true);
            walk.setup_files();
        }
        reach
    }
}

struct CommandWalk<'a> {
    reach: &'a mut CheckScripts,
    trees: &'a dyn ComparedTrees,
    cwd: PathBuf,
    depth: u8,
}

impl CommandWalk<'_> {
    /// `is_judge` is false where a script may as well be the thing under test: in another script, or with its output
    /// going to a command that looks at it.
    fn command(&mut self, words: &[String], is_judge: bool) {
        self.reach.text += &(words.join(" ") + "\n");
        let is_preamble = |word: &String| {
            WRAPPERS.contains(&word.as_str())
                || word.contains('=')
                // A make variable that names the interpreter, as in `$(PYTHON) tests/run.py`.
                || word.starts_with("$(") && word.ends_with(')')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let preamble = words.iter().take_while(|word| is_preamble(word)).count();
        let Some((program, rest)) = words[preamble..].split_first() else { return };
        let name = file_name(program.as_ref());
        let mut operands = rest.iter().filter(|word| !word.starts_with('-'));
        let flags = Vec::from_iter(rest.iter().take_while(|word| word.starts_with('-')));
        let has_flag = |wanted: &[&str]| flags.iter().any(|flag| wanted.contains(&flag.as_str()));
        let is_shell = SHELLS.contains(&name);

        if program.contains('/') {
            self.script(program, is_judge);
        }
        match name {
            // A computed directory is mostly the script's own, as in `cd "$(dirname "$0")"`.
            "cd" if rest.iter().any(|word| word.contains("$(")) => {}
            "cd" => {
                self.cwd = operands.next().and_then(|to| resolve(&self.cwd, to)).unwrap_or_default()
            }
            "make" => self.make(rest),
            _ if PACKAGE_MANAGERS.contains(&name) => {
                operands.for_each(|word| self.package_script(word))
            }
            _ if is_shell && flags.first().is_some_and(|first| first.ends_with('c')) => {
                operands.take(1).for_each(|line| self.lines(line, is_judge));
            }
            _ if has_flag(&["-m"]) => operands
                .take(1)
                .for_each(|module| self.script(&(module.replace('.', "/") + ".py"), false)),
            // These only look at the file, or take their program from the command line.
            _ if has_flag(&["--check", "-c", "-e"]) && !is_shell || has_flag(&["-n"]) => {}
            _ if name.starts_with("python") || is_shell || INTERPRETERS.contains(&name) => {
                operands.take(1).for_each(|script| self.script(script, is_judge));
            }
            _ => {}
        }
        let joined = rest.iter().filter_map(|word| word.split_once('='));
        let apart = rest.array_windows().map(|[flag, file]| (flag.as_str(), file.as_str()));
        let loaded =
            apart.chain(joined).filter(|(flag, _)| LOADING_FLAGS.contains(flag) && name != "grep");
        self.reach.scripts.extend(loaded.filter_map(|(_, file)| resolve(&self.cwd, file)));
    }

    fn lines(&mut self, script: &str, is_judge: bool) {
        if self.depth == DEEPEST {
            return;
        }
        let (cwd, depth) = (self.cwd.clone(), self.depth + 1);
        let mut inner = CommandWalk { reach: self.reach, trees: self.trees, cwd, depth };
        for command in simple_commands(&script.replace("\r\n", "\n")) {
            inner.command(&command.words, is_judge && !command.is_output_redirected);
        }
    }

    fn script(&mut self, typed: &str, is_judge: bool) {
        let Some(path) = resolve(&self.cwd, typed) else { return };
        let name = file_name(&path).to_ascii_lowercase();
        let sounds_like_one = name.split(|c: char| !c.is_alphanumeric()).any(|word| {
            ["test", "tests", "runtests", "check", "checks", "verify", "ci"].contains(&word)
        });
        if (is_judge || sounds_like_one) && self.reach.scripts.insert(path.clone()) {
            let text = self.trees.text(TreeSide::Start, &path).unwrap_or_default();
            let first = text.lines().next().unwrap_or_default();
            if name.ends_with(".sh") || first.starts_with("#!") && first.contains("sh") {
                self.lines(&text, false);
            }
            self.reach.has_recipe |= !text.is_empty();
            self.reach.text += &text;
        }
    }

    fn package_script(&mut self, word: &str) {
        let name = if word == "t" { "test" } else { word };
        let manifest =
            self.trees.text(TreeSide::Start, &self.cwd.join("package.json")).unwrap_or_default();
        let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
        for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            let line = manifest["scripts"][&name].as_str().unwrap_or_default();
            self.reach.package_scripts.insert(name);
            // `npm init` writes a test script that only fails.
            self.reach.has_recipe |= !line.is_empty() && !line.contains("no test specified");
            self.lines(line, true);
        }
    }

    fn make(&mut self, arguments: &[String]) {
        let named = arguments.array_windows().find_map(|[flag, to]| (flag == "-C").then_some(to));
        let cwd = named.and_then(|to| resolve(&self.cwd, to)).unwrap_or_else(|| self.cwd.clone());
        let is_target =
            |word: &&String| !word.starts_with('-') && !word.contains('=') && Some(*word) != named;
        let mut targets: Vec<_> = arguments.iter().filter(is_target).cloned().collect();
        targets.extend(targets.is_empty().then(String::new));
        let read = |name| self.trees.text(TreeSide::Start, &cwd.join(name));
        let makefile = MAKEFILES.into_iter().find_map(read).unwrap_or_default();
        for target in targets {
            if self.reach.make_targets.insert((cwd.clone(), target.clone())) {
                let rules = make_rules(&makefile, &target);
                let mut phony = makefile.lines().filter(|line| line.starts_with(".PHONY"));
                let is_phony =
                    phony.any(|line| line.split([':', ' ', '\t']).any(|it| it == target));
                let is_file = !rules.is_empty() && !is_phony && !target.is_empty();
                self.reach.unmade_targets.extend(is_file.then(|| cwd.join(&target)));
                self.reach.has_recipe |= !rules.is_empty();
                let script = Vec::from_iter(rules.iter().map(|line| recipe_as_shell(line)));
                CommandWalk { reach: self.reach, cwd: cwd.clone(), ..*self }
                    .lines(&script.join("\n"), true);
            }
        }
    }

    /// The files that jest or vitest is told to load before the tests.
    fn setup_files(&mut self) {
        #[expect(
            clippy::expect_used,
            reason = "the pattern is a constant, and every guarded run compiles it"
        )]
        static SETUP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:setupFiles[[:alpha:]]*|globalSetup|testRunner|testEnvironment)"? *: *(\[[^\]]*\]|[^,\n]*)"#).expect("a valid pattern")
        });
        let stems = ["jest.config", "vitest.config", "vite.config"];
        let configs = stems.iter().flat_map(|stem| {
            ["js", "cjs", "mjs", "ts", "mts", "json"].map(|extension| format!("{stem}.{extension}"))
        });
        let names = configs.chain(["package.json".to_owned()]);
        for text in names.filter_map(|name| self.trees.text(TreeSide::Start, &self.cwd.join(name)))
        {
            for found in SETUP.captures_iter(&text) {
                let quoted = found[1].split(['"', '\'']).skip(1).step_by(2);
                let files = quoted.map(|file| file.trim_start_matches("<rootDir>/"));
                self.reach.scripts.extend(files.filter_map(|file| resolve(&self.cwd, file)));
            }
        }
    }
}

/// A recipe line without the make syntax that a shell would misread.
fn recipe_as_shell(line: &str) -> String {
    line.trim_start_matches(['@', '-', '+']).replace("$$", "$").replace("$<", "$@")
}

/// The path in the project that `typed` names from `cwd`, going by its text alone.
pub(super) fn resolve(cwd: &Path, typed: &str) -> Option<PathBuf> {
    cwd.join(typed).components().try_fold(PathBuf::new(), |mut path, part| match part {
        Component::CurDir => Some(path),
        Component::Normal(name) => Some(path.join(name)),
        Component::ParentDir => path.pop().then_some(path),
        Component::RootDir | Component::Prefix(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use probatum_core::CheckOrigin;

    use super::*;

    struct OnlyMakefile(String);

    impl ComparedTrees for OnlyMakefile {
        fn read(&self, side: TreeSide, path: &Path) -> Option<Vec<u8>> {
            self.has(side, path).then(|| self.0.clone().into_bytes())
        }

        fn has(&self, _: TreeSide, path: &Path) -> bool {
            path == Path::new("Makefile")
        }

        fn at_start(&self, _: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
            Vec::new()
        }
    }

    #[test]
    fn a_recipe_is_divided_as_a_shell_divides_it() {
        let checks = [Check::new("", vec!["make".into()], CheckOrigin::Declared)];
        for recipe in [
            "@./judge 'a;./app' $<",
            "./app | grep a; ./app > out || ./judge",
            "-$(PYTHON) ./judge $$(ls)",
            "cd \"$$(dirname a)\" && sh -c './app | wc; ./judge'",
            "echo $$[1]\n\t./judge",
        ] {
            let found =
                CheckScripts::of(&checks, &OnlyMakefile(format!("all:\n\t{recipe}\n"))).scripts;
            let has = |name| found.contains(Path::new(name));
            assert!(has("judge") && !has("app"), "{recipe}: {found:?}");
        }
    }
}
