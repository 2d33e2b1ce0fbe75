//! Tells a job's programs of its proxy.

use std::ffi::OsString;

use probatum_core::HostPattern;

/// A tool's own variable comes before its settings file, which may name the user's proxy.
const FOR_THE_PROXY: &str = "http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY CARGO_HTTP_PROXY \
                             PIP_PROXY npm_config_proxy npm_config_https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY";
const FOR_EXCEPTIONS: &str = "no_proxy NO_PROXY npm_config_noproxy";
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

pub(super) fn set(env: &mut Vec<(OsString, OsString)>, port: u16, allowed: &[HostPattern]) {
    // The job's own servers are reached directly, unless a server on the host's loopback has the same name.
    let proxies_loopback = allowed.iter().any(HostPattern::is_loopback);
    let exceptions = if proxies_loopback { "" } else { "localhost,127.0.0.1,::1" };
    let java =
        env.iter().find(|(name, _)| name == JAVA_OPTIONS).map(|(_, it)| it.to_string_lossy());
    let mut java = java.unwrap_or_default().into_owned();
    for scheme in ["http", "https"] {
        java += &format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}");
    }
    java += " -Daether.connector.http.useSystemProperties=true";
    java.extend(proxies_loopback.then_some(" -Dhttp.nonProxyHosts="));

    let address = format!("http://127.0.0.1:{port}");
    let proxy = FOR_THE_PROXY.split_whitespace().map(|name| (name, &*address));
    let exceptions = FOR_EXCEPTIONS.split_whitespace().map(|name| (name, exceptions));
    let others = [(JAVA_OPTIONS, java.trim_start()), ("NODE_USE_ENV_PROXY", "1")];
    let all = Vec::from_iter(proxy.chain(exceptions).chain(others));
    env.retain(|(name, _)| !all.iter().any(|(ours, _)| name.eq_ignore_ascii_case(ours)));
    env.extend(all.into_iter().map(|(name, value)| (name.into(), value.into())));
}
