//! The real package managers, against a registry on loopback.

use std::path::PathBuf;

use probatum_exec::{JobSpec, PackageCache};
use probatum_testkit::Registry;

use crate::bed::{Bed, finish, sysroot};

cases![
    cargo_builds_offline_with_what_the_user_or_a_job_fetched,
    cargo_follows_the_users_cache_as_it_changes,
    cargo_has_the_users_git_dependencies,
    cargo_shares_the_users_build_where_it_can_keep_its_home,
    npm_installs_offline_what_the_user_or_a_job_fetched,
    npm_has_all_of_a_large_cache,
    a_login_in_npms_settings_takes_a_grant,
    pip_installs_with_the_network,
    a_cache_that_the_user_grants_is_used_as_it_is,
    seeding_follows_no_planted_link,
    the_cache_opens_nothing_else_of_the_state,
];

const TOKEN: &str = "dummy-registry-token";

fn cargo_path() -> String {
    format!("PATH={}/bin:$PATH", sysroot().display())
}

fn job(bed: &Bed, script: &str) -> JobSpec {
    let mut spec = bed.spec(script);
    let path = &mut spec.env[0].1;
    *path = format!("{}/bin:{}", sysroot().display(), path.display()).into();
    spec
}

fn online(bed: &Bed, script: &str) -> JobSpec {
    JobSpec { network: true, ..job(bed, script) }
}

/// Runs a script outside the sandbox, in another project of the user's.
fn elsewhere(bed: &Bed, script: &str) {
    bed.outside(&format!("{}; cd $(mktemp -dp ..); {script}", cargo_path()));
}

/// Tells any change in the home directory.
fn home(bed: &Bed) -> String {
    bed.outside("find ~ -printf '%p %s %m %C@\\n' | sort")
}

fn assert_cache_holds_no_login(bed: &Bed) {
    assert_eq!(bed.outside(&format!("grep -rl {TOKEN} ../state || true")), "");
}

fn cargo_project(bed: &Bed) -> Registry {
    let registry = Registry::start(&bed.root.join("registry")).unwrap();
    let settings = format!(
        "[source.crates-io]\nreplace-with = 'local'\n\
         [registries.local]\nindex = 'sparse+http://{}/index/'\ntoken = '{TOKEN}'\n",
        registry.address
    );
    bed.write("home/.cargo/config.toml", &settings);
    bed.write("home/.cargo/credentials.toml", &format!("[registry]\ntoken = '{TOKEN}'\n"));
    bed.write("project/Cargo.toml", "[package]\nname = 'shop'\nedition = '2024'\n");
    bed.write("project/src/main.rs", "fn main() {}");
    registry
}

fn user_fetches_crate(bed: &Bed, name: &str) {
    elsewhere(
        bed,
        &format!("cargo init -q --name other --vcs none; cargo add -q {name}; cargo fetch -q"),
    );
}

fn cargo_builds_offline_with_what_the_user_or_a_job_fetched(bed: Bed) {
    let _registry = cargo_project(&bed);
    user_fetches_crate(&bed, "early");
    bed.outside("rm -r ~/.cargo/registry/src");
    let before = home(&bed);

    // Two at once, and each must unpack the crate.
    bed.run(&job(&bed, "cargo add early")).ok();
    let check = |dir| bed.start(&job(&bed, &format!("cargo check --target-dir $TMPDIR/{dir}")));
    ["a", "b"].map(check).iter().for_each(|job| drop(finish(job).ok()));

    assert!(bed.advice(&job(&bed, "cargo add fresh && cargo fetch")).contains("`network: true`"));
    bed.run(&online(&bed, "cargo add fresh && cargo fetch")).ok();
    bed.write("project/src/main.rs", r#"fn main() { print!("{} {}", early::NAME, fresh::NAME) }"#);
    assert_eq!(bed.run(&job(&bed, "cargo run")).ok(), "early fresh");

    // This changes the project's own copy.
    bed.run(&job(&bed, "echo >>$(echo ${CARGO_HOME:-~/.cargo}/registry/cache/*/early*)")).ok();
    for tampering in
        ["echo >>$home/config.toml", "echo >$home/config", "grep token $home/credentials.toml"]
    {
        bed.run(&job(&bed, &format!("home=${{CARGO_HOME:-~/.cargo}}; {tampering}"))).failed();
    }
    assert_eq!(home(&bed), before);
    assert_cache_holds_no_login(&bed);
}

fn cargo_follows_the_users_cache_as_it_changes(bed: Bed) {
    let registry = cargo_project(&bed);
    bed.run(&job(&bed, "cargo fetch")).ok();
    for name in ["early", "later"] {
        user_fetches_crate(&bed, name);
        bed.run(&job(&bed, &format!("cargo add {name} && cargo fetch"))).ok();
    }
    bed.outside("rm -r ~/.cargo/registry/{cache,src}/*/early*");
    registry.heard();
    bed.run(&online(&bed, "cargo check")).ok();
    let heard = registry.heard();
    assert!(heard.contains("/crates/early") && !heard.contains("/crates/later"), "{heard}");
}

fn cargo_has_the_users_git_dependencies(bed: Bed) {
    let _registry = cargo_project(&bed);
    bed.outside(&format!(
        "{}; for name in kept bare; do
             cargo new -q --lib ../$name; git -C ../$name add .; git -C ../$name commit -qm first
             cargo add -q --git file://$PWD/../$name
         done
         cargo fetch -q; rm -rf ../kept ../bare ~/.cargo/git/checkouts/bare*",
        cargo_path()
    ));
    let before = home(&bed);
    bed.write("project/src/main.rs", "fn main() { kept::add(1, bare::add(1, 1)); }");
    bed.run(&job(&bed, "cargo check")).ok();
    assert_eq!(home(&bed), before);
}

fn cargo_shares_the_users_build_where_it_can_keep_its_home(bed: Bed) {
    let _registry = cargo_project(&bed);
    bed.outside(&format!("{}; cargo add -q early; cargo check -q", cargo_path()));
    let said = bed.run(&job(&bed, "cargo check 2>&1")).ok();
    assert_eq!(said.contains("Checking early"), !bed.is_bubblewrap(), "{said}");
}

/// As an editor on Windows would save them.
fn npm_project(bed: &Bed, login: &str) -> Registry {
    let registry = Registry::start(&bed.root.join("registry")).unwrap();
    let address = &registry.address;
    let settings = format!(
        "; _authToken={TOKEN}\r\nregistry = http://{address}/npm/\r\n//{address}/:_authToken={login}\r\n\
         audit=false\r\nupdate-notifier=false\r\n@private:registry=http://me:{TOKEN}@{address}/\r\n"
    );
    bed.write("home/.npmrc", &settings);
    bed.write("project/web/package.json", "{}");
    registry
}

fn npm_installs_offline_what_the_user_or_a_job_fetched(bed: Bed) {
    let registry = npm_project(&bed, TOKEN);
    elsewhere(&bed, "echo {} >package.json; npm install early");
    assert!(registry.heard().contains(TOKEN));
    let before = home(&bed);

    bed.sh("cd web; npm install early").ok();
    assert!(bed.advice(&bed.spec("cd web; npm install fresh")).contains("`network: true`"));
    bed.run(&online(&bed, "cd web; npm install fresh")).ok();
    let rebuild = "cd web; rm -r node_modules; npm ci >&2 && node -r early -r fresh -e 0";
    assert_eq!(bed.sh(rebuild).ok(), "early\nfresh\n");
    assert!(!registry.heard().contains(TOKEN));
    assert_eq!(home(&bed), before);
    assert_cache_holds_no_login(&bed);

    bed.outside("rm -r ~/.npm");
    assert_eq!(bed.run(&online(&bed, rebuild)).ok(), "early\nfresh\n");
}

fn npm_has_all_of_a_large_cache(bed: Bed) {
    let _registry = npm_project(&bed, TOKEN);
    bed.outside(
        "cd web; npm install --omit-lockfile-registry-resolved early; npm ci; rm -r node_modules",
    );
    for number in 0..1100 {
        let entry = format!(r#"{{"key":"{number}","integrity":"sha1-AAAA","time":{}}}"#, u64::MAX);
        bed.write(&format!("home/.npm/_cacache/index-v5/newer/{number}"), &format!("\n0\t{entry}"));
    }
    assert_eq!(bed.sh("cd web; npm ci >&2 && node -r early -e 0").ok(), "early\n");
    assert_eq!(bed.sh("ls $npm_config_cache/_cacache/index-v5/newer/ | wc -l").ok(), "1100\n");
}

fn a_login_in_npms_settings_takes_a_grant(mut bed: Bed) {
    let registry = npm_project(&bed, "${NPM_TOKEN}");
    bed.host.env.push(("NPM_TOKEN".into(), TOKEN.into()));
    let with_login = format!("http://me:{TOKEN}@{}/npm/", registry.address);
    elsewhere(&bed, &format!("echo {{}} >package.json; npm install --registry {with_login} later"));
    bed.host.env.push(("NPM_CONFIG_REGISTRY".into(), with_login.into()));
    registry.heard();
    let mut spec = online(&bed, "cd web; npm install early");
    bed.run(&spec).ok();
    assert!(!registry.heard().to_lowercase().contains("authorization"));

    spec.argv[2] = "cd web; npm install fresh".into();
    spec.confinement.grants.env.push("NPM_TOKEN".into());
    bed.run(&spec).ok();
    assert!(registry.heard().contains(TOKEN));
    assert_cache_holds_no_login(&bed);
}

fn pip_installs_with_the_network(bed: Bed) {
    let registry = Registry::start(&bed.root.join("registry")).unwrap();
    let settings = format!(
        "[global]\nindex-url = http://me:{TOKEN}@{}/simple\ntrusted-host = 127.0.0.1\nretries = 1\n\
         disable-pip-version-check = true\n",
        registry.address
    );
    bed.write("home/.config/pip/pip.conf", &settings);
    let before = home(&bed);
    bed.sh("python3 -m venv --without-pip --system-site-packages .venv").ok();
    let install = ".venv/bin/python -m pip install fresh";
    assert!(bed.advice(&bed.spec(install)).contains("`network: true`"));
    let installed = bed.run(&online(&bed, install));
    assert_eq!(installed.stderr, "");
    installed.ok();
    assert_eq!(bed.sh(".venv/bin/python -m fresh").ok(), "fresh\n");
    assert_ne!(bed.outside("find ../state/packages/pip -type f"), "");
    assert_eq!(home(&bed), before);
    assert_cache_holds_no_login(&bed);
}

fn a_cache_that_the_user_grants_is_used_as_it_is(bed: Bed) {
    let _registry = cargo_project(&bed);
    let mut spec =
        online(&bed, "cargo add fresh && cargo fetch && : npm && echo $npm_config_cache");
    let caches = ["home/.cargo/registry", "home/.npm"].map(|cache| bed.root.join(cache));
    spec.confinement.grants.writable = caches.to_vec();
    assert_eq!(PathBuf::from(bed.run(&spec).ok().trim()), caches[1]);
    bed.outside("ls ~/.cargo/registry/cache/*/fresh*");
}

fn seeding_follows_no_planted_link(bed: Bed) {
    let _registry = cargo_project(&bed);
    bed.outside("mkdir ../victim");
    let plant =
        "cd ${CARGO_HOME:-~/.cargo}/registry; mkfifo .probatum-seed; ln -s ~/../victim index";
    bed.run(&job(&bed, plant)).ok();
    user_fetches_crate(&bed, "early");
    bed.run(&job(&bed, "true")).ok();
    assert_eq!(bed.outside("ls -A ../victim"), "");
}

fn the_cache_opens_nothing_else_of_the_state(bed: Bed) {
    // Straight under /tmp, which bubblewrap replaces.
    let state = tempfile::tempdir_in("/tmp").unwrap();
    let dir = state.path().display();
    bed.outside(&format!(
        "cd {dir}; mkdir -p packages/other; echo x | tee ledger packages/other/f"
    ));
    let mut spec = bed.spec(": pip; echo x >>$PIP_CACHE_DIR/f; cat $PIP_CACHE_DIR/f");
    spec.confinement.hidden.push(state.path().into());
    spec.confinement.packages = Some(PackageCache::at(state.path().join("packages/own")));
    assert_eq!([(); 2].map(|()| bed.run(&spec).ok()), ["x\n", "x\nx\n"]);
    for path in ["ledger", "packages/other/f", "packages/own/lock"] {
        spec.argv[2] = format!("cat {dir}/{path} || echo >{dir}/{path}");
        bed.run(&spec).failed();
    }
}
