use probatum_core::{Destination, Effect, EffectKind, Mode, Network, Policy, Rule};

use crate::policy::{policy, word};

fn declared(policy: &Policy, tool: &str, kind: EffectKind) -> &'static str {
    word(policy.decide(tool, &[Effect::Declared { tool: tool.to_owned(), kind }]))
}

fn fetch(policy: &Policy, host: &str, port: u16) -> &'static str {
    word(policy.decide("web_fetch", &[Effect::Fetch(Destination::parse(host, port).unwrap())]))
}

#[test]
fn each_declared_effect_is_judged_like_the_built_in_one() {
    use EffectKind::{External, Network as Online, Process, Read, Write};
    let all = |policy: &Policy| {
        [Read, Write, Process, Online, External].map(|kind| declared(policy, "own", kind)).join(" ")
    };
    assert_eq!(all(&policy(Mode::Ask, &[], &[])), "allow ask ask ask ask");
    assert_eq!(all(&policy(Mode::Assisted, &[], &[])), "allow allow ask ask ask");
    assert_eq!(
        all(&policy(Mode::Full, &["bash", "edit", "other"], &[])),
        "allow allow allow ask ask"
    );
    assert_eq!(all(&policy(Mode::Ask, &["own"], &[])), "allow allow allow allow allow");
    assert_eq!(all(&policy(Mode::Full, &["own"], &["own"])), "deny deny deny deny deny");
    assert_eq!(
        all(&policy(Mode::Full, &["own"], &["edit", "bash"])),
        "allow deny deny allow allow"
    );
    let mut closed = policy(Mode::Full, &["own"], &[]);
    (closed.permissions.read_only, closed.permissions.network) = (true, Network::Deny);
    assert_eq!(all(&closed), "allow deny allow deny deny");
}

#[test]
fn a_servers_name_covers_its_tools_and_no_others() {
    let policy = policy(Mode::Ask, &["Docs", "mail__Read"], &["docs__drop"]);
    let tools = [
        "docs__search",
        "docs__a__b",
        "docs__drop",
        "docs2__search",
        "docs_x",
        "mail__read",
        "mail__send",
    ];
    let decided = tools.map(|tool| declared(&policy, tool, EffectKind::External));
    assert_eq!(decided, ["allow", "allow", "deny", "ask", "ask", "allow", "ask"]);
}

#[test]
fn a_host_rule_covers_that_host_alone() {
    let allow = [
        "web_fetch(Example.COM.)",
        "web_fetch(*.wiki.test)",
        "web_fetch([0::1]:3000)",
        "web_fetch(bücher.test)",
    ];
    let policy = policy(Mode::Full, &allow, &["web_fetch(secret.wiki.test)"]);
    let cases = [
        ("example.com", 443, "allow", true),
        ("example.com.", 8080, "allow", true),
        ("www.example.com", 443, "ask", false),
        ("badexample.com", 443, "ask", false),
        ("example.com.bad.test", 443, "ask", false),
        ("a.b.wiki.test", 443, "allow", false),
        ("wiki.test", 443, "ask", false),
        ("badwiki.test", 443, "ask", false),
        ("secret.wiki.test.", 443, "deny", false),
        ("[::1]", 3000, "allow", true),
        ("[::1]", 22, "ask", false),
        ("xn--bcher-kva.test", 443, "allow", true),
    ];
    for (host, port, decision, is_named) in cases {
        assert_eq!(
            (
                fetch(&policy, host, port),
                policy.names_host(&Destination::parse(host, port).unwrap())
            ),
            (decision, is_named),
            "{host}"
        );
    }
}

#[test]
fn a_pattern_that_is_no_host_is_refused() {
    for host in [
        "*",
        "a.*.test",
        "https://a.test",
        "a.test/docs",
        "domain:a.test",
        "a.test:99999",
        ".a.test",
        "a,b",
        "::1",
    ] {
        let error = format!("web_fetch({host})").parse::<Rule>().unwrap_err();
        assert!(error.to_string().starts_with("expected a host"), "{host}");
    }
}
