//! Every route against every kind of credential.

use serde_json::json;

use super::console::{Browser, page_of};
use super::http::Request;
use super::oauth::{Client, text};
use super::{Hub, OWNER};
use crate::mcp::client::ok;

#[derive(Clone, Copy, PartialEq)]
enum For {
    Anyone,
    Hosts,
    Runners,
    Browsers,
    /// No route takes it as a credential.
    Nobody,
}

/// Each with a name, and the routes that it opens.
fn credentials(
    hub: &Hub,
    runner: &super::Outpost,
    client: &Client,
) -> Vec<(&'static str, For, String)> {
    let (old, old_code, old_token) =
        (client.tokens(hub), hub.code_for("late"), hub.token(&["--expires", "1h"]));
    hub.age(3600);
    let (tokens, revoked) = (client.tokens(hub), hub.access(&["token", "revoked"]));
    hub.access(&["revoke", &text(&revoked, "id")]);
    vec![
        ("nothing", For::Nobody, String::new()),
        ("a guess", For::Nobody, "pbt_token_0123".into()),
        ("the owner's token", For::Hosts, OWNER.into()),
        ("a read token", For::Hosts, hub.token(&[])),
        ("a write token", For::Hosts, hub.token(&["--write"])),
        ("an access token", For::Hosts, text(&tokens, "access_token")),
        ("a refresh token", For::Nobody, text(&tokens, "refresh_token")),
        ("an authorization code", For::Nobody, client.code(hub)),
        ("a runner's credential", For::Runners, runner.world.shell("cat ../state/credentials/*")),
        ("an enrolment code", For::Runners, hub.code_for("new")),
        ("a cookie", For::Browsers, Browser::sign_in(hub).cookie.replace("probatum=", "")),
        ("a revoked token", For::Nobody, text(&revoked, "token")),
        ("an expired token", For::Nobody, old_token),
        ("an expired access token", For::Nobody, text(&old, "access_token")),
        ("an expired enrolment code", For::Nobody, old_code),
    ]
}

#[test]
fn each_route_opens_to_its_own_credentials_and_to_no_other() {
    let hub = Hub::start();
    let runner = hub.runner("laptop");
    let (chat, client) =
        (hub.chat(OWNER, "laptop", &runner), Client::register(&hub, &runner.place("laptop")));
    ok(chat.bash(&hub, "touch made"));
    ok(chat.call(&hub, "finish", json!({ "summary": "Done." })));
    let (run, authorize) = (page_of(&chat), client.path(&hub, &[]));
    let to = |line: &str| hub.request(line);
    // What those get for whom it is. A form without its CSRF field gets as far as that check.
    let routes: Vec<(Request, For, u16)> = vec![
        (to("GET /health"), For::Anyone, 200),
        (to("GET /.well-known/oauth-protected-resource"), For::Anyone, 200),
        (to("GET /.well-known/oauth-protected-resource/mcp"), For::Anyone, 200),
        (to("GET /.well-known/oauth-authorization-server"), For::Anyone, 200),
        (to("POST /oauth/register"), For::Anyone, 400),
        (to("POST /oauth/token"), For::Anyone, 400),
        (to("POST /oauth/revoke"), For::Anyone, 400),
        (to("GET /console/sign-in"), For::Anyone, 200),
        (to("POST /console/sign-in"), For::Anyone, 401),
        (to("GET /console/style.css"), For::Anyone, 200),
        (to("GET /console/live.js"), For::Anyone, 200),
        (to("GET /"), For::Anyone, 303),
        (to("GET /console/nothing"), For::Anyone, 404),
        (to("POST /mcp/"), For::Anyone, 404),
        (to("POST /mcp").tool("list_projects", json!({})), For::Hosts, 200),
        (to("GET /mcp"), For::Hosts, 406),
        (to("DELETE /mcp"), For::Hosts, 400),
        (to("GET /runner"), For::Runners, 426),
        (to(&format!("GET {authorize}")), For::Browsers, 200),
        (to(&format!("POST {authorize}")), For::Browsers, 403),
        (to("GET /console"), For::Browsers, 200),
        (to("GET /console/access"), For::Browsers, 200),
        (to("POST /console/access"), For::Browsers, 403),
        (to("POST /console/sign-out"), For::Browsers, 403),
        (to(&format!("GET {run}")), For::Browsers, 200),
        (to(&format!("POST {run}")), For::Browsers, 403),
        (to(&format!("GET {run}/diff")), For::Browsers, 200),
        (to(&format!("GET {run}/log?job=j1")), For::Browsers, 200),
        (to(&format!("GET {run}/proof")), For::Browsers, 200),
        (to(&format!("GET {run}/undo")), For::Browsers, 200),
        (to("GET /console/runs/nobody/0123456789ab"), For::Browsers, 404),
    ];
    let mut visitors = (1..).map(|number: u32| format!("2001:db8:ffff:{number:x}::1"));
    for (name, opens, secret) in credentials(&hub, &runner, &client) {
        for (index, (request, audience, status)) in routes.iter().enumerate() {
            let request = request.clone().from(&visitors.next().unwrap()).bearer(&secret);
            let answer = request.with("Cookie", &format!("probatum={secret}")).send();
            let is_sent_to_sign_in =
                answer.status == 303 && answer.header("location").starts_with("/console/sign-in?");
            let expected = if [For::Anyone, opens].contains(audience) { *status } else { 401 };
            assert_eq!(
                if is_sent_to_sign_in { 401 } else { answer.status },
                expected,
                "{name} at route {index}: {answer:?}"
            );
        }

        let signed_in =
            hub.request("POST /console/sign-in").form(&[("token", &secret)]).send().status == 303;
        let exchanged = client.exchange(&hub, &secret, &[])["access_token"].is_string();
        let refreshed = client.refresh(&hub, &secret)["access_token"].is_string();
        let own = ["the owner's token", "an authorization code", "a refresh token"];
        assert_eq!([signed_in, exchanged, refreshed], own.map(|own| own == name), "{name}");
    }
}
