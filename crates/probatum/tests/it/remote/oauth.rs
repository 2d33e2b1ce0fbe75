//! The authorization code flow, and each way to get it wrong.

use std::net::TcpListener;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use probatum_core::Digest;
use probatum_net::Url;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::Hub;
use super::console::Browser;
use super::http::{Response, encoded};
use crate::mcp::client::{failed, ok};
use crate::world::{assert_has, assert_lacks};

const BACK: &str = "https://host.invalid/back?kept=1";
const VERIFIER: &str = "a-verifier-that-is-long-enough-0123456789-0123456789";
const HOUR: u32 = 3600;

pub(super) struct Client {
    id: String,
    /// What the owner picks.
    place: String,
    browser: Browser,
}

/// `usual`, but for what is `changed`.
fn fields<'a>(
    usual: &[(&'a str, &'a str)],
    changed: &[(&'a str, &'a str)],
) -> Vec<(&'a str, &'a str)> {
    let kept = usual.iter().filter(|(name, _)| changed.iter().all(|(other, _)| other != name));
    kept.chain(changed).copied().collect()
}

fn parameter(redirect: &Response, name: &str) -> String {
    let url = Url::parse(redirect.header("location")).unwrap_or_else(|_| panic!("{redirect:?}"));
    url.query_pairs().find(|(found, _)| found == name).unwrap_or_default().1.into()
}

pub(super) fn text(tokens: &Value, name: &str) -> String {
    tokens[name].as_str().unwrap_or_else(|| panic!("{tokens}")).to_owned()
}

impl Client {
    pub(super) fn register(hub: &Hub, place: &str) -> Self {
        let metadata = json!({ "client_name": "A host", "redirect_uris": [BACK], "token_endpoint_auth_method": "client_secret_post" });
        let registered = hub.request("POST /oauth/register").json(&metadata).send().json();
        assert_eq!(registered["token_endpoint_auth_method"], "none");
        Self {
            id: text(&registered, "client_id"),
            place: place.to_owned(),
            browser: Browser::sign_in(hub),
        }
    }

    pub(super) fn path(&self, hub: &Hub, changed: &[(&str, &str)]) -> String {
        let (challenge, resource) =
            (URL_SAFE_NO_PAD.encode(Digest::of(VERIFIER).0), format!("{}/mcp", hub.relay.origin));
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", BACK),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
            ("scope", "read write"),
            ("state", "a b&c"),
        ];
        format!("/oauth/authorize?{}", encoded(&fields(&usual, changed)))
    }

    fn consent(&self, hub: &Hub, changed: &[(&str, &str)], answer: &str) -> Response {
        let form = [("answer", answer), ("project", &self.place), ("access", "write")];
        self.browser.post(hub, &self.path(hub, changed), &form)
    }

    pub(super) fn code(&self, hub: &Hub) -> String {
        parameter(&self.consent(hub, &[], "allow"), "code")
    }

    pub(super) fn exchange(&self, hub: &Hub, code: &str, changed: &[(&str, &str)]) -> Value {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("client_id", &self.id),
            ("redirect_uri", BACK),
            ("code_verifier", VERIFIER),
        ];
        hub.request("POST /oauth/token").form(&fields(&usual, changed)).send().json()
    }

    pub(super) fn tokens(&self, hub: &Hub) -> Value {
        self.exchange(hub, &self.code(hub), &[])
    }

    pub(super) fn refresh(&self, hub: &Hub, token: &str) -> Value {
        let form =
            [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", &self.id)];
        hub.request("POST /oauth/token").form(&form).send().json()
    }
}

fn is_let_in(hub: &Hub, tokens: &Value) -> bool {
    let request = hub.request("POST /mcp").bearer(&text(tokens, "access_token"));
    request.tool("list_projects", json!({})).send().status == 200
}

#[test]
fn a_host_finds_its_way_from_the_first_refusal() {
    let hub = Hub::start();
    let (origin, refusal) = (&hub.relay.origin, hub.request("POST /mcp").send());
    let get = |url: &str| {
        hub.request(&format!("GET {}", url.strip_prefix(origin).unwrap())).send().json()
    };
    let resource = get(refusal.header("www-authenticate").split('"').nth(1).unwrap());
    assert_eq!(
        (&resource["resource"], &resource["authorization_servers"]),
        (&json!(format!("{origin}/mcp")), &json!([origin]))
    );
    let server = get(&format!("{origin}/.well-known/oauth-authorization-server"));
    assert_eq!(
        (&server["issuer"], &server["code_challenge_methods_supported"]),
        (&json!(origin), &json!(["S256"]))
    );
}

#[test]
fn a_token_has_what_the_owner_picked_and_no_more_than_was_asked_for() {
    let hub = Hub::start();
    let (picked, other) = (hub.runner("laptop"), hub.runner("builder"));
    let client = Client::register(&hub, &picked.place("laptop"));
    let answer = client.consent(&hub, &[], "allow");
    assert_eq!(
        ["kept", "state", "iss"].map(|name| parameter(&answer, name)),
        ["1", "a b&c", &hub.relay.origin]
    );
    let token = text(&client.exchange(&hub, &parameter(&answer, "code"), &[]), "access_token");
    ok(hub.chat(&token, "laptop", &picked).bash(&hub, "true"));
    failed(hub.enter(&token, "builder", &other), "invalid_selector");
    assert!(!hub.stores(&token));

    let code = parameter(&client.consent(&hub, &[("scope", "read")], "allow"), "code");
    let modest = client.exchange(&hub, &code, &[]);
    assert_eq!(modest["scope"], "read");
    failed(
        hub.chat(&text(&modest, "access_token"), "laptop", &picked).bash(&hub, "true"),
        "denied",
    );
    let denial = client.consent(&hub, &[], "deny");
    assert_eq!(
        ["error", "code", "state"].map(|name| parameter(&denial, name)),
        ["access_denied", "", "a b&c"]
    );
}

#[test]
fn a_request_that_is_not_in_order_sends_nobody_anywhere() {
    let hub = Hub::start();
    let client = Client::register(&hub, "laptop:/shop");
    for changed in [
        &[("client_id", "unknown")][..],
        &[("redirect_uri", "https://host.invalid/back")],
        &[("redirect_uri", "https://host.invalid/back?kept=1&more")],
        &[("redirect_uri", BACK), ("redirect_uri", "https://other.invalid/")],
        &[("redirect_uri", "")],
        &[("code_challenge_method", "plain")],
        &[("code_challenge", "")],
        &[("response_type", "token")],
        &[("resource", "https://other.invalid/mcp")],
    ] {
        for answer in [
            client.browser.get(&hub, &client.path(&hub, changed)),
            client.consent(&hub, changed, "allow"),
        ] {
            assert_eq!((answer.status, answer.header("location")), (400, ""), "{changed:?}");
        }
    }
    for uri in
        ["http://host.invalid/back", "javascript:alert(1)", "https://host.invalid/#part", "back"]
    {
        let answer =
            hub.request("POST /oauth/register").json(&json!({ "redirect_uris": [uri] })).send();
        assert_eq!(answer.json()["error"], "invalid_redirect_uri", "{uri}");
    }
    let of_cursor =
        json!({ "redirect_uris": ["cursor://app.example/back", "https://host.invalid/back"] });
    assert!(
        hub.request("POST /oauth/register").json(&of_cursor).send().json()["client_id"].is_string()
    );
}

#[test]
fn a_code_serves_once_in_time_and_only_whoever_asked_for_it() {
    let hub = Hub::start();
    let (client, other) =
        (Client::register(&hub, "laptop:/shop"), Client::register(&hub, "laptop:/shop"));
    let code = client.code(&hub);
    let unknown = client.exchange(&hub, "pbt_code_unknown", &[]);
    assert_eq!(unknown["error"], "invalid_grant");
    let wrong = VERIFIER.replace('a', "b");
    for changed in [
        ("code_verifier", &*wrong),
        ("code_verifier", ""),
        ("client_id", &other.id),
        ("redirect_uri", "https://host.invalid/"),
    ] {
        assert_eq!(client.exchange(&hub, &code, &[changed]), unknown, "{changed:?}");
    }
    assert_eq!(
        client.exchange(&hub, &code, &[("resource", "https://other.invalid/mcp")])["error"],
        "invalid_target"
    );
    let tokens = client.exchange(&hub, &code, &[]);
    assert!(is_let_in(&hub, &tokens));
    assert_eq!(client.exchange(&hub, &code, &[]), unknown);
    assert!(!is_let_in(&hub, &tokens));

    let late = client.code(&hub);
    hub.age(300);
    assert_eq!(client.exchange(&hub, &late, &[]), unknown);
}

#[test]
fn refresh_tokens_rotate_and_one_that_is_used_twice_ends_the_grant() {
    let mut hub = Hub::start();
    let client = Client::register(&hub, "laptop:/shop");
    let (first, bystander) = (client.tokens(&hub), client.tokens(&hub));
    hub.age(HOUR);
    hub.restart(Signal::KILL);
    assert!(!is_let_in(&hub, &first));
    let second = client.refresh(&hub, &text(&first, "refresh_token"));
    assert!(is_let_in(&hub, &second) && second["refresh_token"] != first["refresh_token"]);

    // A host may refresh twice at once. The grace for that does not outlast the server.
    let twin = client.refresh(&hub, &text(&first, "refresh_token"));
    assert!(is_let_in(&hub, &twin) && is_let_in(&hub, &second));
    hub.restart(Signal::KILL);
    assert_eq!(client.refresh(&hub, &text(&first, "refresh_token"))["error"], "invalid_grant");
    assert!(!is_let_in(&hub, &second));
    assert_eq!(client.refresh(&hub, &text(&second, "refresh_token"))["error"], "invalid_grant");
    assert_has(hub.world.read("../log"), "its refresh_token was used twice");
    let renewed = client.refresh(&hub, &text(&bystander, "refresh_token"));
    hub.age(30 * 24 * HOUR);
    assert_eq!(client.refresh(&hub, &text(&renewed, "refresh_token"))["error"], "invalid_grant");
}

#[test]
fn a_grant_is_listed_and_can_be_ended_by_either_side() {
    let hub = Hub::start();
    let client = Client::register(&hub, "laptop:/shop");
    let (given_up, taken) = (client.tokens(&hub), client.tokens(&hub));
    for token in [&*text(&given_up, "refresh_token"), "unknown"] {
        assert_eq!(hub.request("POST /oauth/revoke").form(&[("token", token)]).send().status, 200);
    }
    assert!(!is_let_in(&hub, &given_up) && is_let_in(&hub, &taken));
    let listed = hub.access(&["list"])[1].take();
    assert_eq!(
        json!([listed["kind"], listed["name"], listed["projects"], listed["write"]]),
        json!(["client", "A host", ["laptop:/shop"], true])
    );
    hub.access(&["revoke", &text(&listed, "id")]);
    assert!(!is_let_in(&hub, &taken));
}

#[test]
fn a_token_is_bound_to_the_resource_that_it_was_issued_for() {
    let mut hub = Hub::start();
    let client = Client::register(&hub, "laptop:/shop");
    let tokens = client.tokens(&hub);
    (hub.process, hub.address) = Hub::launch(&hub.world, &hub.relay, "https://elsewhere.invalid");
    assert!(!is_let_in(&hub, &tokens));
    assert_eq!(client.refresh(&hub, &text(&tokens, "refresh_token"))["error"], "invalid_grant");
}

#[test]
fn a_clients_metadata_is_never_fetched_from_a_private_address() {
    let (hub, listener) = (Hub::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (client, port) =
        (Client::register(&hub, "laptop:/shop"), listener.local_addr().unwrap().port());
    for host in ["127.0.0.1", "localhost"] {
        let path =
            client.path(&hub, &[("client_id", &format!("https://{host}:{port}/client.json"))]);
        assert_has(client.browser.get(&hub, &path).body, "is not a public address");
        assert_lacks(hub.request(&format!("GET {path}")).send().body, "public address");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

/// The server runs in this process here, and its fetch is simulated: the guard lets no real one reach a test's listener.
#[test]
fn a_client_may_be_known_by_its_metadata_document() {
    const ID: &str = "https://host.invalid/client.json";
    let mut hub = Hub::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    hub.address = listener.local_addr().unwrap().to_string();
    let server = probatum_server::Server {
        listener,
        public_url: hub.relay.origin.parse().ok(),
        owner: super::OWNER.parse().unwrap(),
        registry: probatum_server::Registry::open(&hub.world.path("../state")).unwrap(),
        embedded: None,
        fetch: |_| {
            Ok(json!({ "client_id": ID, "client_name": "Documented", "redirect_uris": [BACK] })
                .to_string()
                .into())
        },
        log: |_, _| (),
    };
    std::thread::spawn(|| server.serve(&probatum_core::Cancel::default()));
    let client =
        Client { id: ID.into(), place: "laptop:/shop".into(), browser: Browser::sign_in(&hub) };
    assert_has(client.browser.get(&hub, &client.path(&hub, &[])).body, "Documented");
    assert!(is_let_in(&hub, &client.tokens(&hub)));
    for changed in [
        ("client_id", "https://other.invalid/client.json"),
        ("redirect_uri", "https://other.invalid/"),
    ] {
        assert_eq!(client.consent(&hub, &[changed], "allow").status, 400);
    }
}
