//! The table of the caches that tools write: where each lies, how its tool is told of another place, and what it holds.

use super::location::Base::{Cache, Config, Data, Home};
use super::location::Location::{self, Beside, PnpmRecord, Setting, Usual, Variable};

/// Each list is separated by spaces. A pattern is a path from a part's top, in which `*` stands for any text within a
/// name, and a leading `**/` for any directories.
pub(crate) struct ToolCache {
    pub name: &'static str,
    /// A job gets the cache if its command names one of these, or the project has one of the manifests.
    pub programs: &'static str,
    pub manifests: &'static str,
    /// A file that shows that the programs are another tool's.
    pub unless: &'static str,
    /// The first that is set gives the user's own cache. With none, the project's cache starts empty.
    pub locations: &'static [Location],
    /// The variables that move it, or else the option of Maven's that does.
    pub variables: &'static str,
    pub java_option: &'static str,
    /// The directories in it that are mirrored.
    pub parts: &'static [&'static str],
    /// The user's settings in it, which are copied without their logins.
    pub settings: &'static str,
    /// Unpacked packages. They stay read-only, so that no command can patch a dependency unnoticed.
    pub packages: &'static str,
    /// Packages that their tool cannot take through a link. One becomes directories of links when it is first listed.
    pub walked: &'static str,
    /// Virtual environments. One is copied whole when its own tool writes to it.
    pub environments: &'static str,
    /// SQLite databases and git repositories, which are opened by their real paths, so that a link would not do.
    pub databases: &'static str,
    pub repositories: &'static str,
    pub left_out: &'static str,
    /// A file in the project that names the cache's place, and must keep naming the user's.
    pub named_in: &'static str,
    /// The variables for logs and the like, which go to the temporary directory.
    pub scratch: &'static str,
    pub always: &'static [(&'static str, &'static str)],
    /// Settings that make the tool use what it has at once, and not retry for a minute.
    pub offline: &'static [(&'static str, &'static str)],
    /// The user's directory holds more than the cache, so nothing is mounted over it.
    pub holds_more: bool,
    /// The tool takes a list of caches, so the user's follows the project's.
    pub takes_list: bool,
    /// The tool writes to it even to run what is there.
    pub is_always_written: bool,
    /// Two sandboxes cannot use it at once, since its tool hands locks over through the network.
    pub is_exclusive: bool,
    pub runs_on_java: bool,
}

const PLAIN: ToolCache = ToolCache {
    name: "",
    programs: "",
    manifests: "",
    unless: "",
    locations: &[],
    variables: "",
    java_option: "",
    parts: &[""],
    settings: "",
    packages: "",
    walked: "",
    environments: "",
    databases: "",
    repositories: "",
    left_out: "",
    named_in: "",
    scratch: "",
    always: &[],
    offline: &[],
    holds_more: false,
    takes_list: false,
    is_always_written: false,
    is_exclusive: false,
    runs_on_java: false,
};

pub(super) const CARGO: &str = "cargo";

pub(super) const CACHES: &[ToolCache] = &[
    ToolCache {
        name: CARGO,
        programs: "cargo",
        manifests: "Cargo.toml",
        locations: &[Variable("CARGO_HOME", ""), Usual(Home, ".cargo")],
        variables: "CARGO_HOME",
        parts: &["registry", "git"],
        packages: "src/*/* checkouts/*/*",
        repositories: "db/* index/*/.git",
        offline: &[("CARGO_NET_OFFLINE", "true")],
        ..PLAIN
    },
    ToolCache {
        name: "npm",
        programs: "npm npx",
        manifests: "package.json",
        locations: &[
            Variable("npm_config_cache", ""),
            Setting(Home, ".npmrc", "cache"),
            Usual(Home, ".npm"),
        ],
        variables: "npm_config_cache",
        left_out: "_logs _npx _cacache/tmp",
        always: &[
            ("npm_config_fetch_retry_maxtimeout", "2000"),
            ("npm_config_fetch_retry_mintimeout", "500"),
        ],
        offline: &[("npm_config_offline", "true")],
        ..PLAIN
    },
    ToolCache {
        name: "pnpm",
        programs: "pnpm pnpx",
        manifests: "pnpm-lock.yaml pnpm-workspace.yaml",
        locations: &[
            Variable("pnpm_config_store_dir", ""),
            Variable("npm_config_store_dir", ""),
            Setting(Config, "pnpm/config.yaml", "storeDir"),
            Setting(Config, "pnpm/rc", "store-dir"),
            Setting(Home, ".npmrc", "store-dir"),
            PnpmRecord,
            Variable("PNPM_HOME", "store"),
            Usual(Data, "pnpm/store"),
        ],
        variables: "pnpm_config_store_dir npm_config_store_dir",
        packages: "v*/links/*/*/*/*",
        databases: "v*/index.db",
        left_out: "v*/projects v*/tmp",
        named_in: "node_modules/.modules.yaml",
        scratch: "pnpm_config_state_dir XDG_RUNTIME_DIR",
        // A hard link to a file of the mirror would be a link to a link.
        always: &[
            ("pnpm_config_package_import_method", "clone-or-copy"),
            ("npm_config_package_import_method", "clone-or-copy"),
            // It would retry a host that it cannot reach for over a minute.
            ("pnpm_config_fetch_retry_maxtimeout", "2000"),
            ("pnpm_config_fetch_retry_mintimeout", "500"),
        ],
        offline: &[("pnpm_config_offline", "true"), ("npm_config_offline", "true")],
        ..PLAIN
    },
    ToolCache {
        name: "pnpm-metadata",
        programs: "pnpm pnpx",
        manifests: "pnpm-lock.yaml pnpm-workspace.yaml",
        locations: &[Variable("pnpm_config_cache_dir", ""), Usual(Cache, "pnpm")],
        variables: "pnpm_config_cache_dir npm_config_cache_dir",
        left_out: "dlx",
        ..PLAIN
    },
    ToolCache {
        name: "yarn-classic",
        programs: "yarn",
        manifests: "yarn.lock",
        unless: ".yarnrc.yml",
        locations: &[
            Variable("YARN_CACHE_FOLDER", ""),
            Setting(Home, ".yarnrc", "cache-folder"),
            Usual(Cache, "yarn"),
        ],
        variables: "YARN_CACHE_FOLDER",
        packages: "v*/npm-*",
        left_out: "v*/.tmp",
        is_always_written: true,
        ..PLAIN
    },
    ToolCache {
        name: "yarn",
        programs: "yarn",
        manifests: "yarn.lock",
        locations: &[Variable("YARN_GLOBAL_FOLDER", ""), Usual(Home, ".yarn/berry")],
        variables: "YARN_GLOBAL_FOLDER",
        parts: &["cache", "metadata"],
        always: &[("YARN_ENABLE_TELEMETRY", "0")],
        offline: &[("YARN_ENABLE_NETWORK", "0")],
        ..PLAIN
    },
    ToolCache {
        name: "corepack",
        programs: "corepack pnpm yarn",
        manifests: "pnpm-lock.yaml yarn.lock",
        locations: &[Variable("COREPACK_HOME", ""), Usual(Cache, "node/corepack")],
        variables: "COREPACK_HOME",
        packages: "v*/*/*",
        ..PLAIN
    },
    ToolCache {
        name: "bun",
        programs: "bun bunx",
        manifests: "bun.lock bun.lockb",
        locations: &[
            Variable("BUN_INSTALL_CACHE_DIR", ""),
            Variable("BUN_INSTALL", "install/cache"),
            Usual(Home, ".bun/install/cache"),
        ],
        variables: "BUN_INSTALL_CACHE_DIR",
        packages: "*@@* @*/*@@*",
        left_out: ".tmp",
        ..PLAIN
    },
    ToolCache {
        name: "pip",
        programs: "pip pip3",
        manifests: "pyproject.toml requirements.txt setup.py",
        locations: &[
            Variable("PIP_CACHE_DIR", ""),
            Setting(Config, "pip/pip.conf", "cache-dir"),
            Usual(Cache, "pip"),
        ],
        variables: "PIP_CACHE_DIR",
        offline: &[("PIP_RETRIES", "1")],
        ..PLAIN
    },
    ToolCache {
        name: "uv",
        programs: "uv uvx",
        manifests: "uv.lock pyproject.toml",
        locations: &[
            Variable("UV_CACHE_DIR", ""),
            Setting(Config, "uv/uv.toml", "cache-dir"),
            Usual(Cache, "uv"),
        ],
        variables: "UV_CACHE_DIR",
        packages: "archive-v*/* git-v*/checkouts/*/*",
        walked: "archive-v*/*",
        repositories: "git-v*/db/*/.git",
        left_out: ".tmp* builds-v* environments-v* interpreter-v*",
        scratch: "UV_TOOL_DIR",
        // A hard link to a file of the mirror would be a link to a link.
        always: &[("UV_LINK_MODE", "copy")],
        offline: &[("UV_OFFLINE", "1")],
        is_always_written: true,
        ..PLAIN
    },
    ToolCache {
        name: "poetry",
        programs: "poetry",
        manifests: "poetry.lock",
        locations: &[
            Variable("POETRY_CACHE_DIR", ""),
            Setting(Config, "pypoetry/config.toml", "cache-dir"),
            Usual(Cache, "pypoetry"),
        ],
        variables: "POETRY_CACHE_DIR",
        environments: "virtualenvs/*",
        scratch: "VIRTUALENV_OVERRIDE_APP_DATA",
        ..PLAIN
    },
    ToolCache {
        name: "pdm",
        programs: "pdm",
        manifests: "pdm.lock",
        locations: &[
            Variable("PDM_CACHE_DIR", ""),
            Setting(Config, "pdm/config.toml", "cache_dir"),
            Usual(Cache, "pdm"),
        ],
        variables: "PDM_CACHE_DIR",
        packages: "packages/*",
        databases: "http/*.db",
        scratch: "PDM_LOG_DIR VIRTUALENV_OVERRIDE_APP_DATA",
        always: &[("PDM_CHECK_UPDATE", "0")],
        is_always_written: true,
        ..PLAIN
    },
    ToolCache {
        name: "conda",
        programs: "conda mamba micromamba",
        manifests: "environment.yml environment.yaml",
        locations: &[
            Variable("CONDA_PKGS_DIRS", ""),
            Beside("conda", "pkgs"),
            Variable("MAMBA_ROOT_PREFIX", "pkgs"),
            Usual(Home, ".conda/pkgs"),
        ],
        variables: "CONDA_PKGS_DIRS",
        packages: "*-*-*",
        databases: "cache/*.db",
        left_out: "*-*-*",
        takes_list: true,
        always: &[("CONDA_REGISTER_ENVS", "false"), ("CONDA_NUMBER_CHANNEL_NOTICES", "0")],
        offline: &[("CONDA_OFFLINE", "1")],
        ..PLAIN
    },
    ToolCache {
        name: "go",
        programs: "go",
        manifests: "go.mod",
        locations: &[
            Variable("GOMODCACHE", ""),
            Setting(Config, "go/env", "GOMODCACHE"),
            Variable("GOPATH", "pkg/mod"),
            Usual(Home, "go/pkg/mod"),
        ],
        variables: "GOMODCACHE",
        packages: "**/*@v*.*",
        left_out: "cache/vcs",
        ..PLAIN
    },
    // Go keeps what it knows of the checksum database in the first directory of `GOPATH`, and nothing else moves that.
    ToolCache {
        name: "go-path",
        programs: "go",
        manifests: "go.mod",
        locations: &[Variable("GOPATH", ""), Usual(Home, "go")],
        variables: "GOPATH",
        parts: &["bin"],
        holds_more: true,
        ..PLAIN
    },
    ToolCache {
        name: "go-build",
        programs: "go",
        manifests: "go.mod",
        variables: "GOCACHE",
        is_always_written: true,
        ..PLAIN
    },
    ToolCache {
        name: "maven",
        programs: "mvn mvnw",
        manifests: "pom.xml",
        locations: &[
            Setting(Home, ".m2/settings.xml", "<localRepository"),
            Usual(Home, ".m2/repository"),
        ],
        java_option: "-Dmaven.repo.local=",
        runs_on_java: true,
        ..PLAIN
    },
    ToolCache {
        name: "gradle",
        programs: "gradle gradlew",
        manifests: "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
        locations: &[Variable("GRADLE_USER_HOME", ""), Usual(Home, ".gradle")],
        variables: "GRADLE_USER_HOME",
        parts: &["caches/modules-2", "wrapper/dists", "jdks", "init.d"],
        settings: "gradle.properties init.gradle init.gradle.kts",
        packages: "gradle-*/*/gradle-* *-linux* *-os_x*",
        left_out: "*.lock gc.properties",
        is_always_written: true,
        is_exclusive: true,
        runs_on_java: true,
        ..PLAIN
    },
    ToolCache {
        name: "ccache",
        programs: "ccache",
        manifests: "CMakeLists.txt meson.build configure",
        locations: &[
            Variable("CCACHE_DIR", ""),
            Setting(Config, "ccache/ccache.conf", "cache_dir"),
            Usual(Cache, "ccache"),
        ],
        variables: "CCACHE_DIR",
        left_out: "tmp lock",
        is_always_written: true,
        ..PLAIN
    },
    ToolCache {
        name: "pre-commit",
        programs: "pre-commit",
        manifests: ".pre-commit-config.yaml",
        locations: &[Variable("PRE_COMMIT_HOME", ""), Usual(Cache, "pre-commit")],
        variables: "PRE_COMMIT_HOME",
        packages: "repo*",
        databases: "db.db",
        left_out: "patch* *.log",
        scratch: "VIRTUALENV_OVERRIDE_APP_DATA",
        is_always_written: true,
        ..PLAIN
    },
];
