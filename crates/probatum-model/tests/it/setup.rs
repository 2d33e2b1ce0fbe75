//! What `connect` makes of settings and variables.

use probatum_core::{Api, ProviderSettings};
use probatum_model::connect;
use probatum_testkit::{Answer, ModelServer};

use crate::support::{APIS, Chat, env, settings};

fn provider(id: &str, model: Option<&str>, base_url: Option<&str>) -> ProviderSettings {
    let (model, base_url) = (model.map(Into::into), base_url.map(Into::into));
    ProviderSettings { id: id.into(), model, base_url, ..ProviderSettings::default() }
}

fn refusal(settings: &ProviderSettings, variables: &[(&str, &str)]) -> String {
    let error = connect(settings, &env(variables)).err().unwrap();
    assert!(!format!("{error} {error:?}").contains("hunter2"));
    error.to_string()
}

#[test]
fn bad_settings_name_the_cause_and_the_fix() {
    let at = |url| provider("custom", Some("m"), Some(url));
    let keyed =
        |name: &str| ProviderSettings { api_key_env: Some(name.into()), ..at("http://localhost") };
    for (settings, expected) in [
        (provider("antropic", None, None), "did you mean anthropic"),
        (provider("acme", Some("m"), None), "needs provider.baseUrl"),
        (provider("ollama", Some(" "), None), "--model ollama/MODEL"),
        (provider("anthropic", None, None), "export ANTHROPIC_API_KEY="),
        (keyed("OTHER_KEY"), "OTHER_KEY is not set"),
        (keyed("sk-hunter2"), "not hold the key itself"),
        (keyed("gsk_hunter2hunter2hunter2hunter2hunter2"), "not hold the key itself"),
        (at("localhost:8080"), "http:// or https://"),
        (at("127.0.0.1:8080"), "http:// or https://"),
        (at("http://localhost:port"), "invalid port"),
        (at("http://me:hunter2@localhost"), "provider.apiKeyEnv"),
    ] {
        let message = refusal(&settings, &[]);
        assert!(message.contains(expected), "{message}");
    }
    for (variable, value, expected) in [
        ("MY_KEY", " ", "MY_KEY is not set"),
        ("MY_KEY", "hunter2\nx-evil: 1", "MY_KEY holds"),
        ("MY_KEY", "\"hunter2\"", "MY_KEY holds"),
        ("MY_KEY", "hunter2…", "MY_KEY holds"),
        ("PROBATUM_MODEL_IDLE_MS", "5s", "PROBATUM_MODEL_IDLE_MS must be"),
    ] {
        let message = refusal(&keyed("MY_KEY"), &[(variable, value)]);
        assert!(message.contains(expected), "{message}");
    }
    let socks = [("ALL_PROXY", "socks5://me:hunter2@proxy.example")];
    assert!(refusal(&at("https://models.example"), &socks).contains("ALL_PROXY must be"));
}

#[test]
fn a_known_provider_needs_only_its_key() {
    let model =
        connect(&provider("Gemini", None, None), &env(&[("GOOGLE_API_KEY", "dummy")])).unwrap();
    let info = model.info();
    assert_eq!((info.provider.as_str(), info.simulated), ("gemini", false));
    assert_eq!(info.key_variable.as_deref(), Some("GOOGLE_API_KEY"));
    assert_eq!(info.endpoint.as_deref(), Some("https://generativelanguage.googleapis.com/v1beta"));
}

#[test]
fn a_base_url_decides_the_format_and_makes_the_key_optional() {
    let keys = [("OPENAI_API_KEY", "dummy\r\n"), ("ANTHROPIC_API_KEY", "dummy")];
    for (id, api, key) in [
        ("custom", Api::OpenaiCompletions, None),
        ("openai", Api::OpenaiCompletions, Some("Bearer dummy")),
        ("deepseek", Api::OpenaiCompletions, None),
        ("anthropic", Api::Anthropic, Some("dummy")),
        ("gemini", Api::Gemini, None),
    ] {
        let server = ModelServer::start(api, [Answer::text("ok")]);
        Chat::connect(&provider(id, Some("m"), Some(&server.base_url())), &keys).step().unwrap();
        let headers = server.requests().remove(0).headers;
        let sent = ["authorization", "x-api-key", "x-goog-api-key"]
            .iter()
            .find_map(|&name| headers.get(name));
        assert_eq!(sent.map(String::as_str), key, "{id}");
    }
}

#[test]
fn a_base_url_may_have_a_slash_or_lack_its_version() {
    for api in APIS {
        let server = ModelServer::with(api, |_| Answer::text("ok"));
        let (bare, versioned) = (format!("http://{}", server.address()), server.base_url());
        for base_url in [format!("{bare}/"), bare, format!(" {versioned}/ "), versioned] {
            let settings = ProviderSettings { base_url: Some(base_url), ..settings(api, &server) };
            Chat::connect(&settings, &[]).step().unwrap();
        }
        let requests = server.requests();
        assert!(requests.iter().all(|request| request.path == requests[0].path));
    }
}

#[test]
fn a_query_is_kept_and_a_model_name_stays_one_segment() {
    let server = ModelServer::start(Api::Gemini, [Answer::text("ok")]);
    let base_url = format!("http://{}/gateway?team=a", server.address());
    Chat::connect(&provider("gemini", Some("models/../a?b"), Some(&base_url)), &[]).step().unwrap();
    assert_eq!(
        server.requests()[0].path,
        "/gateway/v1beta/models/..%2Fa%3Fb:streamGenerateContent?team=a&alt=sse"
    );
}

#[test]
fn loopback_traffic_never_goes_to_a_proxy() {
    let [server, proxy] =
        [(); 2].map(|()| ModelServer::start(Api::Anthropic, [Answer::text("ok")]));
    let address = format!("http://{}", proxy.address());
    let variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, address.as_str()));
    Chat::connect(&settings(Api::Anthropic, &server), &variables).step().unwrap();
    assert_eq!([server.requests().len(), proxy.requests().len()], [1, 0]);
}
