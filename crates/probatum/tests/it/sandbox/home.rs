//! The home directory is closed, but for what a build needs.

use serde_json::{Value, json};

use crate::users::everywhere;
use crate::world::*;

everywhere!(
    toolchains_in_the_home_directory_work,
    what_the_project_depends_on_by_path_is_readable,
    a_command_that_misses_a_path_is_told_the_grant,
    gits_settings_apply_without_their_logins,
    a_tool_that_finds_closed_settings_goes_on,
    modes_outside_the_project_stay,
);

/// With the project in the home directory, where it usually is.
fn at_home(mut world: World, project: &str) -> World {
    world.project = world.path(&format!("../home/{project}"));
    std::fs::create_dir_all(&world.project).unwrap();
    world
}

fn program(world: &World, path: &str, script: &str) {
    world.write(path, script);
    world.chmod(path, 0o755);
}

#[track_caller]
fn output(result: &Value) -> &str {
    assert_eq!(result["ok"], true, "{result:#}");
    result["stdout"].as_str().unwrap()
}

fn toolchains_in_the_home_directory_work(world: World) {
    let mut world = at_home(world, "code/shop");
    let home = world.path("../home");
    // A manager's shim, an unpacked installation, and a tool that an installer has linked into `~/.local/bin`.
    program(&world, "../home/.asdf/shims/shimmed", "#!/bin/sh\nexec ~/.asdf/installs/x/1/run\n");
    program(&world, "../home/.asdf/installs/x/1/run", "#!/bin/sh\ncat ~/.tool-versions\n");
    world.write("../home/.tool-versions", "x 1\n");
    program(&world, "../home/opt/jdk/bin/unpacked", "#!/bin/sh\ncd ${0%/*}/..; cat lib/a conf/b\n");
    world.write("../home/opt/jdk/lib/a", "lib\n");
    world.write("../home/opt/jdk/conf/b", "conf\n");
    program(
        &world,
        "../home/apps/tool/bin/linked",
        &format!("#!{}/apps/tool/bin/python\nimport own\n", home.display()),
    );
    world.shell(
        "python3 -m venv --without-pip ~/apps/tool; mkdir -p ~/.local/bin; ln -s ~/apps/tool/bin/linked ~/.local/bin
         echo 'print(\"linked\")' > $(echo ~/apps/tool/lib/*/site-packages)/own.py",
    );
    for private in
        [".local/share/app/data", "opt/letters/one", "code/other/main.c", "scripts/notes"]
    {
        world.write(&format!("../home/{private}"), "private\n");
    }
    program(&world, "../home/scripts/bin/own", "#!/bin/sh\necho own\n");
    let ahead = [".asdf/shims", "opt/jdk/bin", ".local/bin", "scripts/bin"].map(|it| home.join(it));
    let path =
        ahead.into_iter().chain(std::env::split_paths(&world.env["PATH"])).chain([home.clone()]);
    let path = std::env::join_paths(Vec::from_iter(path)).unwrap();
    world = world.var("PATH", path);

    let [tools, search] = world
        .call([bash("shimmed && unpacked && linked && own"), bash("grep -rs private ~; ls -R ~")]);
    assert_eq!(output(&tools), "x 1\nlib\nconf\nlinked\nown\n");
    for hidden in ["private", "main.c", "data"] {
        assert_lacks(&search["stdout"], hidden);
    }
}

fn what_the_project_depends_on_by_path_is_readable(world: World) {
    let world = at_home(world, "code/repo/services/api");
    for (path, text) in [
        ("code/repo/shared/types.ts", "repository\n"),
        ("code/repo/.env", "SHARED_SECRET=fake8Hq2Zx7w\n"),
        ("code/lib/Cargo.toml", "[dependencies]\ndeeper = { path = \"../deeper\" }\n"),
        ("code/deeper/lib.rs", "transitive\n"),
        ("code/my ui/index.js", "npm\n"),
        ("code/mod/go.mod", "go\n"),
        ("data/set.csv", "linked\n"),
        ("code/unrelated/file", "private\n"),
        (".config/app/file", "private\n"),
        ("Documents/file", "private\n"),
    ] {
        world.write(&format!("../home/{path}"), text);
    }
    world.write("Cargo.toml", "[dependencies]\nlib = { path = \"../../../lib\" }\n");
    world.write("web/package.json", r#"{"dependencies": {"ui": "file:../../../../my ui"}}"#);
    world.write("go.mod", "replace example.invalid/mod => ../../../mod\n");
    world.write("Makefile", "all:\n\tcat ~/.config/app/file ~/Documents ../../.. ../../../..\n");
    world.shell("git init -q ../..; ln -s ~/data data");
    let results = world.call([
        edit("go.mod", "mod\n", "mod\nreplace other => ../../../unrelated\n"),
        bash("cat ../../shared/* ../../.env; cd ../../..; cat deeper/* my*/* mod/*; cat $OLDPWD/data/*"),
        bash("grep -rs private ~"),
    ]);
    let expected = "repository\nSHARED_SECRET=[probatum:masked]\ntransitive\nnpm\ngo\nlinked\n";
    assert_eq!((output(&results[1]), &results[2]["stdout"]), (expected, &"".into()));
}

fn a_command_that_misses_a_path_is_told_the_grant(world: World) {
    world.write("../home/datasets/set.csv", "1,2\n");
    world.write("../home/.ssh/id", "key\n");
    let read = || {
        bash(
            "python3 -c 'import os; print(open(os.path.expanduser(\"~\") + \"/data\" + \"sets/set.csv\").read())'",
        )
    };
    let [missed, absent, key] =
        world.call([read(), bash("cat ~/absent"), bash("cat ~/.ssh/id; false")]);
    assert_has(&missed["message"], "`sandbox.readable: [~/datasets/set.csv]`");
    assert_lacks(json!([absent, key]), "sandbox.readable");

    for grant in ["~/datasets", "'~'"] {
        world.write("../state/config.yaml", format!("sandbox: {{readable: [{grant}]}}"));
        let [granted, written, key] =
            world.call([read(), bash("touch ~/datasets/new"), bash("grep key ~/.ssh/id")]);
        assert_eq!(output(&granted), "1,2\n\n");
        assert_eq!([&written["ok"], &key["ok"]], [false; 2]);
    }
    assert_has(&world.recorded("run_started")[0]["grants"]["readable"], "/home");
    world.write("../state/config.yaml", "sandbox: {readable: [~/.ssh/id]}");
    let said: Said = world.run_command(&serve([]), &[]).output().unwrap().into();
    said.assert_refused("lies in the credential store");
}

fn gits_settings_apply_without_their_logins(world: World) {
    world.write(
        "../home/dotfiles/gitconfig",
        "[include]\npath = ~/dotfiles/work\n[github]\ntoken = abc123\n",
    );
    world.write("../home/dotfiles/work", "[user]\nname = Work\nemail = w@example.invalid\n[core]\nexcludesFile = ~/dotfiles/ignore\n");
    world.write("../home/dotfiles/ignore", "*.log\n");
    world.shell("ln -s dotfiles/gitconfig ~/.gitconfig; git init -q; touch a.txt b.log");
    let [result] = world.call([bash("git add -A; git commit -qm first; git show --format=%an --name-only; git config github.token")]);
    assert_eq!(output(&result), "Work\n\na.txt\n\n");
}

fn a_tool_that_finds_closed_settings_goes_on(world: World) {
    world.write("../home/.config/tool/settings", "private");
    world.write("../home/.toolrc", "private");
    let [result] = world.call([bash(
        "set -e; for f in ~/.config/tool/settings ~/.toolrc; do test ! -e $f || cat $f; done",
    )]);
    assert_eq!(output(&result), "");
}

fn modes_outside_the_project_stay(world: World) {
    world.write("../home/.ssh/id", "key\n");
    world.chmod("../home/.ssh/id", 0o600);
    world.write("file", "");
    let [result] = world.call([bash("chmod -R 777 .. ~/.ssh/id $PROBATUM_HOME/ledger.db")]);
    assert_eq!(result["ok"], false);
    assert_eq!(
        ["../home/.ssh/id", "../state/ledger.db", "file"].map(|path| world.mode(path)),
        [0o600, 0o600, 0o777]
    );
}
