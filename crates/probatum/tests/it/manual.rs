//! Runs the commands of Start and the guides, as an ordinary user, and holds their output to what the pages show.
//!
//! A `sh` block is run. Each of its commands must succeed, unless its comment says `# exits N`. A `text` block after it
//! is its output, where `…` stands for anything. `UPDATE_MANUAL=1` fills the `text` blocks that are empty.

mod model;

use std::path::{Path, PathBuf};
use std::{env, fs};

use probatum_testkit::installed;
use regex::Regex;

use crate::hooks::agents::{claude_code, in_own_network};
use crate::world::*;

const END_OF_BLOCK: &str = "-- end of block --\n";
const START: [&str; 4] =
    ["start/install", "start/judge-a-branch", "start/hook-your-agent", "start/first-run"];

fn path_of(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../docs/{page}.md"))
}

struct Block {
    page: &'static str,
    commands: String,
    shown: Option<String>,
}

/// The package gate runs the one block that installs Probatum.
fn blocks_of(page: &'static str) -> Vec<Block> {
    let fence = Regex::new(r"(?ms)^```sh\n(.*?)^```\n(?:\s*^```text\n(.*?)^```)?").unwrap();
    let text = fs::read_to_string(path_of(page)).unwrap();
    let blocks = fence.captures_iter(&text).filter(|found| !found[1].starts_with("cargo install"));
    let block = |found: regex::Captures<'_>| Block {
        page,
        commands: found[1].to_owned(),
        shown: found.get(2).map(|it| it.as_str().to_owned()),
    };
    blocks.map(block).collect()
}

/// Plays the pages in one shell, after the practice project has been made.
fn play(pages: &[&'static str], programs: &[(&str, PathBuf)]) {
    let (server, mut world) = (model::simulated(), World::of_each_user().next_back().unwrap());
    world.env.retain(|name, _| !name.starts_with("PROBATUM_"));
    let world = world.var("ANTHROPIC_BASE_URL", format!("http://{}", server.address()));
    let world = world.var("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").var("LANG", "C.UTF-8");
    if world.user.is_none() {
        std::os::unix::fs::symlink(world.binary(), world.path("../bin/probatum")).unwrap();
    }
    for (name, program) in programs {
        fs::copy(program, world.path(&format!("../bin/{name}"))).unwrap();
    }
    world
        .shell("git config --global user.name You; git config --global user.email you@example.com");

    let blocks = Vec::from_iter(pages.iter().flat_map(|page| blocks_of(page)));
    let script = blocks.iter().map(|Block { commands, .. }| {
        let needs_a_key =
            ["probatum run", "probatum resume", "claude -p"].iter().any(|it| commands.contains(it));
        let key = if needs_a_key { KEY } else { "" };
        format!("export ANTHROPIC_API_KEY={key}\n{commands}printf -- '{END_OF_BLOCK}'\n")
    });
    let script =
        format!("exec 2>&1; trap 'echo \"# exits $?\"' ERR\n{}", String::from_iter(script));
    let output = Said::from(world.program("bash").args(["-c", &script]).output().unwrap()).out;
    let output = output
        .replace(world.path("../home").to_str().unwrap(), "/home/you")
        .replace(world.path("../tmp").to_str().unwrap(), "/tmp");
    let outputs = Vec::from_iter(output.split_terminator(END_OF_BLOCK));
    assert_eq!(outputs.len(), blocks.len(), "{output}");
    blocks.iter().zip(outputs).for_each(|(block, output)| block.assert_gives(output));
}

impl Block {
    fn assert_gives(&self, output: &str) {
        let Self { page, commands, shown } = self;
        let exit = Regex::new(r"# exits \d+").unwrap();
        let exits = |text| Vec::from_iter(exit.find_iter(text).map(|it| it.as_str()));
        assert_eq!(exits(output), exits(commands), "{page}:\n{commands}\n{output}");
        let output = Regex::new(r"# exits \d+\n").unwrap().replace_all(output, "");
        match shown.as_deref() {
            None => {}
            Some("") if env::var_os("UPDATE_MANUAL").is_some() => {
                let text = fs::read_to_string(path_of(page)).unwrap();
                fs::write(
                    path_of(page),
                    text.replacen("```text\n```", &format!("```text\n{output}```"), 1),
                )
                .unwrap();
            }
            Some(shown) => assert!(
                is_shown_by(&output, shown),
                "{page} shows:\n{shown}\nbut this came:\n{output}"
            ),
        }
    }
}

fn is_shown_by(output: &str, shown: &str) -> bool {
    // Ids, hashes, times and durations differ from run to run.
    let varying =
        Regex::new(r"(?m)\b[0-9a-f]{7,}\b|\d{4}-\d\d-\d\d[T ][\d:]+Z?|\b[\d.]+m?s\b| +$").unwrap();
    let [output, shown] = [output, shown].map(|text| varying.replace_all(text, ""));
    let pattern = regex::escape(&shown).replace("\n…\n", "\n…").replacen(
        "…\n",
        if shown.starts_with("…\n") { "…" } else { "…\n" },
        1,
    );
    Regex::new(&format!(r"(?s)\A{}\z", pattern.replace('…', ".*"))).unwrap().is_match(&output)
}

#[test]
fn start_works_from_its_first_page_to_its_last() {
    let claude = claude_code();
    in_own_network(module_path!(), "start_works_from_its_first_page_to_its_last", || {
        play(&START, &[("claude", claude)])
    });
}

#[test]
fn the_guide_to_proofs_works() {
    let cosign = installed("test-runners", "cosign/bin/cosign");
    in_own_network(module_path!(), "the_guide_to_proofs_works", || {
        play(&[START[0], "guides/proofs"], &[("cosign", cosign)])
    });
}

macro_rules! guides {
    ($($name:ident: $page:literal,)*) => {
        $(#[test] fn $name() { play(&[START[0], $page], &[]) })*

        #[test]
        fn no_page_is_left_out() {
            let mut known = [&START[..], &["guides/proofs", "guides/troubleshooting"], &[$($page),*]].concat();
            known.sort_unstable();
            assert_eq!(all_pages(), known);
        }
    };
}

guides! {
    the_guide_to_access_works: "guides/access",
    the_guide_to_changed_tests_works: "guides/changed-tests",
    the_guide_to_unattended_runs_works: "guides/unattended-runs",
    the_guide_to_undo_works: "guides/undo",
}

fn all_pages() -> Vec<String> {
    let pages_in = |part: &'static str| {
        let files = fs::read_dir(path_of("README").with_file_name(part)).unwrap();
        files.map(move |file| {
            format!("{part}/{}", file.unwrap().path().file_stem().unwrap().display())
        })
    };
    let mut pages = Vec::from_iter(["guides", "start"].into_iter().flat_map(pages_in));
    pages.sort_unstable();
    pages
}

#[test]
fn each_command_within_a_sentence_exists_with_its_flags() {
    let (world, inline) = (World::new(), Regex::new("`(probatum [^`]+)`").unwrap());
    for page in all_pages() {
        for found in inline.captures_iter(&fs::read_to_string(path_of(&page)).unwrap()) {
            let command = found[1].replacen("probatum", world.binary().to_str().unwrap(), 1);
            world.shell(&format!("{command} --help"));
        }
    }
}

#[test]
fn each_message_in_troubleshooting_is_one_that_probatum_has() {
    let crates =
        walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).into_iter().flatten();
    let sources = crates.filter(|it| it.path().iter().any(|name| name == "src"));
    let sources = String::from_iter(sources.filter_map(|it| fs::read_to_string(it.path()).ok()));
    let sources = Regex::new(r"\\\n\s*").unwrap().replace_all(&sources, "");
    let page = fs::read_to_string(path_of("guides/troubleshooting")).unwrap();
    let messages = Vec::from_iter(page.lines().filter_map(|line| line.strip_prefix("### ")));
    assert!(!messages.is_empty());
    for part in messages.iter().flat_map(|message| message.trim_matches('"').split('…')) {
        assert!(sources.contains(part.trim()), "{part:?}");
    }
}
