use std::net::IpAddr;

use probatum_core::{Destination, Grant, Grants, HostPattern};

fn pattern(text: &str) -> HostPattern {
    text.parse().unwrap()
}

fn destination(authority: &str) -> Destination {
    Destination::parse(authority, 443).unwrap()
}

#[test]
fn a_pattern_covers_what_it_names_and_nothing_that_only_looks_like_it() {
    let cases = [
        ("example.com", "example.com", true),
        (" Example.COM. ", "EXAMPLE.com.:8080", true),
        ("example.com", "www.example.com", false),
        ("example.com", "example.com.evil.test", false),
        ("*.example.org:8443", "a.b.example.org:8443", true),
        ("*.example.org:8443", "a.example.org", false),
        ("*.example.org", "example.org", false),
        ("*.example.org", "badexample.org", false),
        ("bücher.test", "xn--bcher-kva.test", true),
        ("10.0.0.0/8", "10.200.0.1", true),
        ("10.0.0.0/8", "11.0.0.1", false),
        ("127.0.0.1:80", "0x7f.1:80", true),
        ("127.0.0.1", "[::ffff:127.0.0.1]", true),
        ("[::1]:3000", "[0:0::1]:3000", true),
        ("localhost", "127.0.0.1", false),
    ];
    for (allowed, asked, is_covered) in cases {
        assert_eq!(pattern(allowed).covers(&destination(asked)), is_covered, "{allowed}, {asked}");
    }
}

#[test]
fn a_name_with_odd_bytes_is_no_destination() {
    let long = "a.".repeat(130) + "test";
    for authority in [
        "",
        "evil.test\0.example.com",
        "evil.test%00.example.com",
        "evil.test\r\n.example.com",
        "evil.test#.example.com",
        "evil.test\\.example.com",
        "example.com@evil.test",
        "example.com evil.test",
        "example。com",
        "a..example.com",
        "example.com:0",
        "example.com:+80",
        "example.com:65536",
        "[fe80::1%25eth0]",
        &long,
    ] {
        assert!(Destination::parse(authority, 443).is_err(), "{authority:?}");
    }
}

#[test]
fn no_pattern_stands_for_every_name() {
    for text in ["", "*", "*.", "**.com", "a.*.com", "*.1.2.3.4", "https://a.test", "a.test/path"] {
        assert!(text.parse::<HostPattern>().is_err(), "{text:?}");
    }
    assert!(!Grants::default().has(&Grant::Host(pattern("example.com"))));
}

#[test]
fn a_name_may_lead_to_a_private_address_only_if_that_is_listed_too() {
    let forbidden = |addresses: &[&str], allowed: &[&str]| {
        let addresses = Vec::from_iter(addresses.iter().map(|it| it.parse::<IpAddr>().unwrap()));
        let allowed = Vec::from_iter(allowed.iter().map(|it| pattern(it)));
        destination("a.test").forbidden_address(&addresses, &allowed).map(|it| it.to_string())
    };
    assert_eq!(forbidden(&["93.184.216.34", "2606:2800::1"], &["a.test"]), None);
    for private in ["127.0.0.1", "10.1.2.3", "169.254.169.254", "::1", "fd00::1", "::ffff:10.0.0.1"]
    {
        let found = forbidden(&["93.184.216.34", private], &["a.test", "*.test"]);
        assert_eq!(found.as_deref(), Some(private));
    }
    assert_eq!(forbidden(&["10.1.2.3"], &["a.test", "10.0.0.0/8"]), None);
    assert!(forbidden(&["10.1.2.3"], &["a.test", "10.1.2.3:8080"]).is_some());
}

#[test]
fn the_grant_that_is_asked_for_is_the_narrowest_that_a_person_would_give() {
    for (asked, grant) in [
        ("Example.com:443", "example.com"),
        ("example.com:22", "example.com:22"),
        ("localhost:80", "localhost:80"),
        ("10.0.0.1:443", "10.0.0.1:443"),
    ] {
        assert_eq!(destination(asked).to_pattern().to_string(), grant);
    }
}
