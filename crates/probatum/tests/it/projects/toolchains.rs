//! Each toolchain's real tools, on a small project with no config, as an ordinary user.
//!
//! The projects are in `tests/toolchains`, and `scripts/install/toolchains.sh --slow` installs the tools.

use probatum_testkit::Registry;

use crate::samples;
use crate::world::{BACKENDS, FULL, Played, World, bash, done};

pub(super) const TOOLCHAINS: &str = "/var/tmp/probatum-toolchains";
const PROJECTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/toolchains");

macro_rules! toolchains {
    ($($(#[$marks:meta])* $name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            $(#[$marks])*
            fn bubblewrap() {
                super::goes_from_red_to_proven(stringify!($name), "bubblewrap");
            }

            #[test]
            $(#[$marks])*
            fn landlock() {
                super::goes_from_red_to_proven(stringify!($name), "landlock");
            }
        }
    )*};
}

toolchains![
    uv,
    #[ignore = "slow"]
    poetry,
    #[ignore = "slow"]
    pdm,
    #[ignore = "slow"]
    pip,
    #[ignore = "slow"]
    conda,
    npm,
    pnpm,
    #[ignore = "slow"]
    yarn,
    #[ignore = "slow"]
    yarn_berry,
    bun,
    cargo,
    go,
    #[ignore = "slow"]
    maven,
    #[ignore = "slow"]
    gradle,
    #[ignore = "slow"]
    cmake,
    pre_commit,
];

struct Toolchain {
    world: World,
    registry: Registry,
    /// The shell functions of its project.
    functions: String,
}

impl Toolchain {
    fn set_up(name: &str, backend: &str) -> Self {
        let world = World::of_each_user().next_back().unwrap().on(backend);
        let registry = Registry::start(&world.path("../registry")).unwrap();
        let installed = ["conda/bin", "python/bin", "node/node_modules/.bin", "rust/bin"];
        let [conda, python, node, rust] = installed.map(|it| format!("{TOOLCHAINS}/{it}"));
        let (bin, home) = (world.path("../bin"), world.path("../home"));
        let world = world
            .var("PATH", format!("{}:{rust}:{node}:/usr/bin:/bin:{python}:{conda}", bin.display()))
            // Java takes its home directory from the account, and not from HOME.
            .var("JAVA_TOOL_OPTIONS", format!("-Duser.home={}", home.display()));
        if ["npm", "pnpm", "yarn", "yarn_berry"].contains(&name) {
            probatum_testkit::require_recent_node();
        }
        let program = match name {
            "yarn_berry" => "yarn",
            "maven" => "mvn",
            _ => &name.replace('_', "-"),
        };
        if !world
            .program("sh")
            .args(["-c", &format!("command -v {program}")])
            .output()
            .unwrap()
            .status
            .success()
        {
            probatum_testkit::lacks(format_args!("{program}, from scripts/install/toolchains.sh"))
        }
        let read = |name| std::fs::read_to_string(format!("{PROJECTS}/{name}.sh")).unwrap();
        let places = format!("REGISTRY=http://{} TOOLCHAINS={TOOLCHAINS}", registry.address);
        let functions = [places, read("projects"), read(name)].join("\n");
        world.shell(&format!("{functions}\nset_up"));
        world.commit_all();
        Self { world, registry, functions }
    }

    fn step(&self, function: &str) -> String {
        format!("{}\n{function}", self.functions)
    }

    /// Tells any change in the home directory.
    fn home(&self) -> String {
        self.world.shell("find ~ ! -type d -printf '%p %s %m %T@ %l\\n' | sort")
    }
}

#[track_caller]
fn assert_all_went_well(played: &Played) {
    for result in played.results() {
        assert_eq!(result["exit_code"], 0, "{result:#}");
    }
    played.assert_proven();
}

fn goes_from_red_to_proven(name: &str, backend: &str) {
    let toolchain = Toolchain::set_up(name, backend);
    let Toolchain { world, registry, .. } = &toolchain;
    let before = toolchain.home();
    registry.heard();

    let reinstall = || bash(&toolchain.step("reinstall"));
    let fix = bash("sed -i s/broken/mended/ $(git grep -l broken)");
    let repair = world.play(FULL, [reinstall(), fix, done()]);
    assert_all_went_well(&repair);
    assert_eq!(repair.result["evidence"], "shown");
    assert_eq!(registry.heard(), "");

    let by_name = registry.address.replace("127.0.0.1", "localhost");
    let flags = [FULL, &["--allow-host", &registry.address, "--allow-host", &by_name]].concat();
    assert_all_went_well(&world.play(&flags, [bash(&toolchain.step("add")), done()]));
    assert!(registry.heard().contains("fresh"));

    // A later run has what that one fetched.
    assert_all_went_well(&world.play(FULL, [reinstall(), done()]));
    assert_eq!(registry.heard(), "");

    let after = toolchain.home();
    let changed = Vec::from_iter(after.lines().filter(|line| !before.contains(line)));
    assert!(after == before, "{changed:#?}");
    world.shell(&toolchain.step("run_tests"));
}

#[test]
fn a_second_run_in_a_go_module_has_a_warm_build_cache() {
    for backend in BACKENDS {
        let world = samples::GO.world().on(backend);
        let compiles = || world.call([bash("go build -x ./... 2>&1 | grep -c '/compile '")]);
        assert_ne!(compiles()[0]["stdout"], "0\n");
        assert_eq!(compiles()[0]["stdout"], "0\n");
    }
}
