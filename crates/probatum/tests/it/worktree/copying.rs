//! What a new worktree has of the person's files.

use serde_json::json;

use super::{APART, committed, work};
use crate::users::everywhere;
use crate::world::*;

everywhere![installed_packages_lead_to_the_worktrees_own_code];

fn installed_packages_lead_to_the_worktrees_own_code(world: World) {
    world.write(".gitignore", "node_modules\n.venv\n");
    world.write("package.json", r#"{"workspaces": ["lib"], "scripts": {"test": "node -e 'process.exit(require(\"lib\"))'"}}"#);
    world.write("lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#);
    world.write("lib/index.js", "module.exports = 1;\n");
    world.write("src/shop.py", "FAULTS = 1\n");
    // What `pip install -e` leaves: a path file, and a script that names its interpreter.
    world.shell(
        r#"npm install --offline --silent
           python3 -m venv --without-pip .venv
           echo $PWD/src >$(echo .venv/lib/*/site-packages)/shop.pth
           printf '#!%s/.venv/bin/python\nimport shop\nraise SystemExit(shop.FAULTS)\n' $PWD >.venv/bin/shop-check
           chmod +x .venv/bin/shop-check"#,
    );
    world.commit_all();
    let activated =
        format!("{}:{}", world.path(".venv/bin").display(), world.env["PATH"].display());
    let world = world.var("PATH", activated);

    let flags = [APART, &["--check", "npm test", "--check", "shop-check"]].concat();
    let played =
        world.play(&flags, [edit("lib/index.js", "1", "0"), edit("src/shop.py", "1", "0"), done()]);
    played.assert_proven();
    assert!(
        played.result["checks"].as_array().unwrap().iter().all(|check| check["ok_before"] == false)
    );
    assert_eq!(played.result["changed"], json!(["lib/index.js", "src/shop.py"]));
}

#[test]
fn it_has_uncommitted_and_ignored_files_but_no_caches_or_bulk_data() {
    let world = committed(&[
        (".gitignore", ".env\ntarget\ndata\n"),
        ("edited", "old"),
        ("gone", ""),
        ("same", ""),
    ]);
    world.write(".env", "local\n");
    world.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
    world.shell(
        "echo new >edited; rm gone; touch staged 'un tracked'; git add staged; mkfifo pipe; ln -s $PWD/edited link
         touch -d 2001-01-01 same; mkdir __pycache__ data; truncate -s 3G data/huge",
    );
    let played = work(
        &world,
        "git status -s; ls -A | LC_ALL=C sort | xargs; cat .env link; date -r same +%Y",
    );
    let status = " M edited\n D gone\n?? link\n?? staged\n?? \"un tracked\"\n";
    let rest = ".env .git .gitignore edited link same staged un tracked\nlocal\nnew\n2001\n";
    assert_eq!(played.results()[0]["stdout"], format!("{status}{rest}"));
    assert_eq!(played.events[0]["worktree"]["left_behind"], json!(["data"]));
    assert_has(world.probatum(&["show", "last"]).out, "not copied: data");
    assert_eq!(played.result["changed"], json!([]));
}

#[test]
fn a_submodule_and_a_sparse_checkout_come_as_they_are() {
    let world = committed(&[("kept/a", ""), ("sparse/b", "")]);
    world.shell(
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library kept/library
         git commit -qm library; git sparse-checkout set kept",
    );
    let played = work(&world, "git status -s; ls; echo new >kept/library/kept/a");
    assert_eq!(played.results()[0]["stdout"], "kept\n");
    world.json(&["apply", "last"], 0);
    assert_eq!(world.read("kept/library/kept/a"), "new\n");
}

#[test]
fn submodules_can_be_updated_and_committed_to_without_their_origin() {
    for backend in BACKENDS {
        let world = committed(&[("a", "")]).on(backend);
        world.shell(
            "git config --global protocol.file.allow always; git clone -q . ../library
             git clone -q ../library embedded
             for name in kept emptied embedded; do git submodule -q add ../library $name; done
             git commit -qm libraries; git submodule -q deinit emptied; rm -r ../library",
        );
        let before = world.shell("git -C kept log --all --format=%H; git submodule status");
        let script = "git submodule -q update --init 2>/dev/null && ls emptied && git status -s &&
                      for it in kept embedded; do git -C $it commit -q --allow-empty -m more; done && git status -s";
        let played = work(&world, script);
        assert_eq!(
            played.results()[0]["stdout"],
            "a\n M embedded\n M kept\n",
            "{:?}",
            played.results()
        );
        assert_eq!(world.shell("git -C kept log --all --format=%H; git submodule status"), before);
    }
}

#[test]
fn git_crypt_works_with_the_persons_key() {
    probatum_testkit::require_on_path("git-crypt");
    for backend in BACKENDS {
        let world = committed(&[(".gitattributes", "notes filter=git-crypt\n")]).on(backend);
        world.shell("git-crypt init; echo plain >notes; git add .; git commit -qm notes");
        let script = "echo more >>notes; git status -s; git commit -qam more; git show HEAD:notes | grep -ao GITCRYPT";
        assert_eq!(work(&world, script).results()[0]["stdout"], " M notes\nGITCRYPT\n");
        world.json(&["apply", "last"], 0);
        assert_eq!(world.read("notes"), "plain\nmore\n");
    }
}
