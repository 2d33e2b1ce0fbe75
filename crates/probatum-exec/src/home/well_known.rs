//! Where toolchains, package caches and their settings lie. No entry holds a login, unless that is a credential store.

use std::env::split_paths;
use std::path::PathBuf;

use super::{ReadableHome, entries, programs, settings};
use crate::HostEnvironment;

/// A directory, the variable that moves it, and what commands get of it. An empty list stands for all of it.
struct ToolDir {
    usual: &'static str,
    moved_by: &'static str,
    open: &'static str,
    /// Settings files, which commands get with their logins removed.
    settings: &'static str,
}

const fn whole(usual: &'static str, moved_by: &'static str) -> ToolDir {
    ToolDir { usual, moved_by, open: "", settings: "" }
}

const TOOL_DIRS: &[ToolDir] = &[
    ToolDir {
        usual: "",
        moved_by: "HOME",
        open: "anaconda3 mambaforge miniconda miniconda3 miniforge3 .conda/envs .conda/pkgs .pixi/bin \
               .pixi/envs .poetry .rye .virtualenvs .local/include .local/lib .local/libexec .local/pipx \
               .agents/skills .claude/skills .fnm .nodenv .npm .pnpm-store .yarn/berry/cache .yarn/berry/metadata .gvm .goenv sdk \
               .jdks .ivy2/cache .sbt/boot .konan Android/Sdk .gem .rvm perl5 R/x86_64-pc-linux-gnu-library .ccache .conan2/p \
               .cabal/packages .cabal/store .ghcup .stack .opam .elan .julia .juliaup .dotnet \
               .nuget/packages .pub-cache .mix .hex/packages .composer/cache .linuxbrew .nix-profile \
               Library/Python Library/Java Library/Android/sdk Library/pnpm Library/Caches/pip \
               Library/Caches/go-build Library/Caches/pypoetry Library/Caches/Yarn \
               Library/Caches/ms-playwright",
        settings: ".asdfrc .bazelrc .bunfig.toml .condarc .editorconfig .gemrc .mambarc .node-version \
                   .npmrc .nvmrc .pip/pip.conf .pydistutils.cfg .python-version .ruby-version \
                   .rustfmt.toml .tool-versions .yarnrc .yarnrc.yml",
    },
    ToolDir {
        usual: ".local/share",
        moved_by: "XDG_DATA_HOME",
        open: "coursier fnm fonts gem hatch mamba mise pdm pipx pnpm pypoetry uv/python uv/tools \
               virtualenv virtualenvs",
        settings: "",
    },
    ToolDir { usual: ".local/state", moved_by: "XDG_STATE_HOME", open: "mise", settings: "" },
    ToolDir {
        usual: ".cache",
        moved_by: "XDG_CACHE_HOME",
        open: "Cypress bazel bazelisk ccache composer coursier deno go-build huggingface/hub mise \
               ms-playwright node node-gyp pdm pip pnpm pre-commit puppeteer pypoetry rattler sccache \
               selenium torch uv yarn zig",
        settings: "",
    },
    ToolDir {
        usual: ".config",
        moved_by: "XDG_CONFIG_HOME",
        open: "ccache git/attributes git/ignore nvm ruff rustfmt",
        settings: "go/env mise/config.toml pdm/config.toml pip/pip.conf pnpm/rc pypoetry/config.toml \
                   uv/uv.toml",
    },
    ToolDir { usual: ".cargo", moved_by: "CARGO_HOME", open: "", settings: "config config.toml" },
    ToolDir {
        usual: ".m2",
        moved_by: "MAVEN_USER_HOME",
        open: "repository wrapper",
        settings: "settings.xml toolchains.xml",
    },
    ToolDir {
        usual: ".gradle",
        moved_by: "GRADLE_USER_HOME",
        open: "caches jdks native wrapper",
        settings: "gradle.properties init.gradle init.gradle.kts",
    },
    ToolDir { usual: "go", moved_by: "GOPATH", open: "bin pkg", settings: "" },
    whole(".rustup", "RUSTUP_HOME"),
    whole(".pyenv", "PYENV_ROOT"),
    whole(".nvm", "NVM_DIR"),
    whole(".asdf", "ASDF_DATA_DIR"),
    whole(".sdkman", "SDKMAN_DIR"),
    whole(".volta", "VOLTA_HOME"),
    whole(".bun", "BUN_INSTALL"),
    whole(".deno", "DENO_INSTALL"),
    whole(".rbenv", "RBENV_ROOT"),
    whole("micromamba", "MAMBA_ROOT_PREFIX"),
    whole("flutter", "FLUTTER_ROOT"),
];

/// Each names one directory or file that a build reads, or a list of them.
const PATH_VARIABLES: &str = "\
    ANDROID_HOME ANDROID_NDK_HOME ANDROID_SDK_ROOT ASDF_DIR CARGO_TARGET_DIR CCACHE_DIR CLASSPATH \
    CMAKE_PREFIX_PATH CMAKE_TOOLCHAIN_FILE CONDA_ENVS_PATH CONDA_PKGS_DIRS CONDA_PREFIX CPATH \
    CPLUS_INCLUDE_PATH CUDA_HOME CURL_CA_BUNDLE C_INCLUDE_PATH DENO_DIR DOTNET_ROOT EMSDK FNM_DIR GEM_HOME \
    GEM_PATH GIT_EXEC_PATH GIT_SSL_CAINFO GIT_TEMPLATE_DIR GOBIN GOCACHE GOMODCACHE GOROOT GRADLE_HOME \
    JAVA_HOME LD_LIBRARY_PATH LIBCLANG_PATH LIBRARY_PATH M2_HOME MAVEN_HOME MISE_DATA_DIR \
    NODE_EXTRA_CA_CERTS NODE_PATH NPM_CONFIG_PREFIX OPENSSL_DIR PERL5LIB PIPX_HOME PIP_CERT PIP_FIND_LINKS \
    PKG_CONFIG_PATH PLAYWRIGHT_BROWSERS_PATH PNPM_HOME POETRY_HOME PYTHONHOME PYTHONPATH PYTHONUSERBASE \
    REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE UV_CACHE_DIR UV_PROJECT_ENVIRONMENT \
    UV_PYTHON_INSTALL_DIR UV_TOOL_DIR VCPKG_ROOT VIRTUAL_ENV WORKON_HOME";
const PROGRAM_VARIABLES: &str = "AR CC CONDA_EXE CXX MAMBA_EXE PROTOC PYO3_PYTHON PYTHON RUSTC \
                                 RUSTC_WRAPPER SHELL UV_PYTHON";
const SETTINGS_VARIABLES: &str =
    "CONDARC GOENV NPM_CONFIG_USERCONFIG PIP_CONFIG_FILE UV_CONFIG_FILE npm_config_userconfig";

pub(super) fn add(parts: &mut ReadableHome, host: &HostEnvironment) {
    let named = |variables: &str| -> Vec<PathBuf> {
        let values = variables.split_whitespace().filter_map(|name| host.var(name));
        values.flat_map(split_paths).collect()
    };
    for ToolDir { usual, moved_by, open, settings } in TOOL_DIRS {
        let mut directories = named(moved_by);
        directories.push(parts.home.join(usual));
        directories.dedup();
        for directory in directories.iter().filter(|directory| directory.is_dir()) {
            if open.is_empty() {
                parts.open(directory);
            }
            let inside =
                |names: &'static str| names.split_whitespace().map(|name| directory.join(name));
            inside(open).for_each(|path| drop(parts.open(&path)));
            inside(settings).for_each(|file| drop(settings::add(parts, &file)));
        }
    }
    named(PATH_VARIABLES).iter().for_each(|path| drop(parts.open(path)));
    for source in named("NODE_PATH PYTHONPATH") {
        parts.dependencies.extend(parts.real_inside(&source));
    }
    // People keep a project's own variables in these scripts.
    let environments = entries(&parts.home.join(".virtualenvs")).map(|entry| entry.path());
    for environment in environments.chain(named("VIRTUAL_ENV")) {
        for script in ["bin/postactivate", "bin/preactivate"] {
            let script = parts.real_inside(&environment.join(script));
            parts.without_logins.extend(script.map(|script| (script, String::new())));
        }
    }
    named(PROGRAM_VARIABLES).iter().for_each(|program| programs::add_program(parts, program));
    named(SETTINGS_VARIABLES).iter().for_each(|file| drop(settings::add(parts, file)));
}
