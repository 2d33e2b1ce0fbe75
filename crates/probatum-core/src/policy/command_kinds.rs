//! Guesses from a command's words what it is for. Nothing is safe because of these lists: the sandbox holds a
//! command to reading, and a person reads a rule before it is kept.

use super::Rule;
use super::shell::{SHELLS, Script, WRAPPERS, Word};
use crate::Command;

const READERS: &str = "cat cmp cut diff du egrep fd fgrep file find grep head jq ls nl pwd readlink realpath rg \
                       sed sort stat tail tree uniq wc which";
/// These read nothing, and often stand beside a command that does.
const COMPANIONS: &str = "cd echo printf tr true";
const GIT_READERS: &str = "blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse \
                           shortlog show show-ref status";
const GIT_LISTERS: &str = "branch reflog remote stash tag";
const LISTING_WORDS: &str = "--all --list --show-current -a -l -r -v -vv list";
/// A rule for one of these alone would allow far more than was shown.
const NEED_A_SUBJECT: &str = "bun cargo deno docker eval git go node npm npx perl php pip pnpm poetry python ruby \
                              uv uvx yarn";
/// The arguments of these decide what is lost, shown or run, so a rule covers only the very command.
const EXACT_ONLY: &str = ". awk base64 chmod chown cp curl dd install kill ln mv od pkill rm rmdir rsync scp source \
                          ssh strings tar tee truncate unzip wget xxd";
const EXACT_ONLY_GIT_VERBS: &str =
    "branch checkout clean config push rebase remote reset restore rm stash switch tag";
/// What follows one of these is what is run.
const RUNNING_WORDS: &str = "-m dlx exec run x";
const MOST_RULES: usize = 4;

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

impl Command {
    /// Whether it is made of well-known commands that only read.
    pub fn seems_to_only_read(&self) -> bool {
        let script = Script::of(self);
        let is_companion = |words: &[Word]| {
            words.first().and_then(Word::literal).is_some_and(|it| is_among(COMPANIONS, it))
        };
        !script.broken
            && script.redirects.iter().all(|redirect| !redirect.writes)
            && script.commands.iter().any(|words| reads(words))
            && script.commands.iter().all(|words| reads(words) || is_companion(words))
    }

    pub fn runs(&self, program: &str) -> bool {
        let names = |words: &Vec<Word>| words.iter().any(|word| word.literal() == Some(program));
        Script::of(self).commands.iter().any(names)
    }

    /// The rules that would allow it and its like. Empty where no rule can.
    pub fn prefix_rules(&self) -> Vec<Rule> {
        let script = Script::of(self);
        let rules = script.commands.iter().map(|words| prefix_rule(words));
        let mut rules = rules.collect::<Option<Vec<_>>>().unwrap_or_default();
        rules.dedup();
        if script.is_plain() && rules.len() <= MOST_RULES { rules } else { Vec::new() }
    }
}

fn reads(words: &[Word]) -> bool {
    let words = Vec::from_iter(words.iter().map(|word| word.literal().unwrap_or_default()));
    let has =
        |starts: &[&str]| words.iter().any(|word| starts.iter().any(|it| word.starts_with(it)));
    match words.as_slice() {
        ["git", "--no-pager", rest @ ..] | ["git", "-C", _, rest @ ..] | ["git", rest @ ..] => {
            git_reads(rest) && !has(&["--output"])
        }
        ["find", ..] => !has(&["-delete", "-exec", "-fprint", "-ok"]),
        ["sed", ..] => words.contains(&"-n") && !has(&["-i", "--in-place"]),
        ["sort", ..] => !has(&["-o", "--output"]),
        [program, ..] => is_among(READERS, program),
        [] => false,
    }
}

fn git_reads(words: &[&str]) -> bool {
    match words {
        ["stash"] | [] => false,
        [verb, rest @ ..] if is_among(GIT_LISTERS, verb) => {
            rest.iter().all(|word| is_among(LISTING_WORDS, word))
        }
        [verb, ..] => is_among(GIT_READERS, verb),
    }
}

fn prefix_rule(words: &[Word]) -> Option<Rule> {
    let literal = Vec::from_iter(words.iter().map_while(Word::literal));
    let (kept, rest) = match breadth(&literal)? {
        Breadth::Prefix(length) => (&literal[..length], " *"),
        Breadth::Exact if literal.len() == words.len() => (&literal[..], ""),
        Breadth::Exact => return None,
    };
    let kept = shlex::try_join(kept.iter().copied()).ok()?;
    format!("bash({kept}{rest})").parse().ok().filter(|_| !kept.contains('*'))
}

/// How much of a command a rule names.
enum Breadth {
    /// This many words, and any after them.
    Prefix(usize),
    Exact,
}

fn breadth(words: &[&str]) -> Option<Breadth> {
    let name = words.first()?.rsplit('/').next()?;
    let program = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_operand = |word: &str| !word.starts_with('-');
    let is_verb = |word: &str| is_operand(word) && !word.contains(['/', '.', '=', ' ']);
    Some(match words[1..] {
        _ if WRAPPERS.contains(&program) => return None,
        _ if is_among(READERS, name) || is_among(EXACT_ONLY, name) => Breadth::Exact,
        [verb, ..] if program == "git" && is_among(EXACT_ONLY_GIT_VERBS, verb) => Breadth::Exact,
        [verb, ref rest @ ..] if is_among(RUNNING_WORDS, verb) => {
            match breadth(rest).filter(|_| is_operand(rest[0]))? {
                Breadth::Prefix(length) => Breadth::Prefix(2 + length),
                Breadth::Exact => Breadth::Exact,
            }
        }
        [verb, ..] if is_verb(verb) => Breadth::Prefix(2),
        ref rest if SHELLS.contains(&program) || is_among(NEED_A_SUBJECT, program) => {
            is_operand(rest.first()?).then_some(Breadth::Prefix(2))?
        }
        _ => Breadth::Prefix(1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        Command::Shell(script.to_owned())
    }

    #[test]
    fn well_known_readers_are_told_from_their_writing_forms() {
        let readers = "git log --oneline | head -5; cd src && grep -rn x *.py; git -C a branch -a; \
                       sed -n 1,5p a; wc -l <a; ls 2>/dev/null";
        readers.split(';').for_each(|it| assert!(shell(it).seems_to_only_read(), "{it}"));
        let others = "git branch new; git stash; git commit; sed -i s/a/b/ a; find . -delete; cat a >b; \
                      ls && make; echo a; ls $(rm a); $PAGER a; ./ls";
        others.split(';').for_each(|it| assert!(!shell(it).seems_to_only_read(), "{it}"));
    }

    #[test]
    fn a_rule_covers_a_commands_kind_and_never_every_command() {
        for (script, expected) in [
            ("cargo test parser -- --nocapture", "bash(cargo test *)"),
            ("pytest -x tests/a.py", "bash(pytest *)"),
            ("python3 -m pytest -x", "bash(python3 -m pytest *)"),
            ("npm run lint | tail -5", "bash(npm run lint *) bash(tail -5)"),
            ("sh tools/build.sh fast", "bash(sh tools/build.sh *)"),
            ("python3 -c 'print(1)'", ""),
            ("bash -c ls", ""),
            ("env A=1 make", ""),
            ("rm build", "bash(rm build)"),
            ("rm $X", ""),
            ("cat notes", "bash(cat notes)"),
            ("git checkout a.py", "bash(git checkout a.py)"),
            ("uv run python a.py", "bash(uv run python a.py *)"),
            ("uv run python -c 1", ""),
            ("npm --silent test", ""),
            ("npm run", ""),
            ("make >log", ""),
            ("'*' a", ""),
        ] {
            let rules = Vec::from_iter(shell(script).prefix_rules().iter().map(Rule::to_string));
            assert_eq!(rules.join(" "), expected, "{script}");
        }
    }
}
