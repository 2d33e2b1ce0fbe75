//! Where requests go, and with which keys and headers.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use probatum_testkit::{Answer, Api, ModelServer};

use super::play_as;
use crate::world::*;

#[test]
fn the_providers_own_variable_moves_its_requests_and_is_shown() {
    for (model, api, variable) in [
        ("anthropic", Api::Anthropic, "ANTHROPIC_BASE_URL"),
        ("openai", Api::OpenaiResponses, "OPENAI_BASE_URL"),
        ("openai/qwen", Api::OpenaiCompletions, "OPENAI_BASE_URL"),
        ("ollama/qwen", Api::OpenaiCompletions, "OLLAMA_HOST"),
    ] {
        let server = ModelServer::start(api, [done()]);
        let scheme = if variable == "OLLAMA_HOST" { "" } else { "http://" };
        let world = World::new().var(variable, format!("{scheme}{}", server.address()));
        // `doctor` contacts nobody, so a variable that was ignored shows before any request is made.
        assert_has(
            world.probatum(&["doctor", "--model", model]).out,
            &format!("at {}", server.base_url()),
        );
        let said = world.probatum(&["run", "x", "--model", model]);
        assert_eq!(said.code, 0, "{said:?}");
        assert_has(said.err, &format!("as {variable} says"));
    }
}

#[test]
fn a_gateways_key_goes_to_no_other_host() {
    let gateway = serve([]);
    let world =
        World::new().var("ANTHROPIC_BASE_URL", gateway.base_url()).var("ANTHROPIC_API_KEY", KEY);
    let played = play_as(&world, "anthropic", Api::Anthropic, [done()]);
    assert_lacks(format!("{:?}", played.requests[0].headers), KEY);
}

#[test]
fn headers_are_sent_and_a_secret_one_is_kept_from_commands_and_errors() {
    let config =
        "provider: {id: mock, headers: {Workspace-Id: shop}, headersEnv: {x-gateway: GATE}}";
    let world = World::new().configured(config).var("GATE", KEY);
    let played = world
        .play(FULL, [bash("echo ${GATE-unset}"), Answer::status(400, format!("{KEY} is wrong"))]);
    let headers = &played.requests[0].headers;
    assert_eq!([&headers["workspace-id"], &headers["x-gateway"]], ["shop", KEY]);
    assert_eq!(played.results()[0]["stdout"], "unset\n");
    assert_has(&played.result["detail"], "[probatum:masked] is wrong");
}

#[test]
fn what_cannot_be_sent_is_refused_before_any_request() {
    let server = serve([done()]);
    for (keys, cause) in [
        ("headers: {'a b': c}", "no header's name"),
        ("headers: {a: \"b\\nc: d\"}", "one line"),
        ("headers: {Host: other}", "sets it for itself"),
        ("headers: {x-api-key: k}", "headersEnv"),
        ("headersEnv: {a: UNSET}", "UNSET is not set"),
        ("tokenCommand: [./token]", "which the model could change"),
        ("tokenCommand: [sh, -c, 'sh ~/../project/token']", "which the model could change"),
        ("tokenCommand: [echo], apiKeyEnv: KEY", "only one of"),
    ] {
        let world = World::with(&[("token", "#!/bin/sh")])
            .configured(&format!("provider: {{id: mock, {keys}}}"));
        world.chmod("token", 0o755);
        Said::from(world.run_command(&server, FULL).output().unwrap()).assert_refused(cause);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn each_cloud_gets_its_own_path_and_sign_in() {
    let bearer = &*format!("Bearer {KEY}");
    let vertex = "/v1/publishers/anthropic/models/claude-opus-5-6:streamRawPredict";
    for (model, api, variable, path, header) in [
        (
            "azure/ours",
            Api::OpenaiResponses,
            "AZURE_OPENAI_API_KEY",
            "/openai/v1/responses",
            ("api-key", KEY),
        ),
        (
            "azure/ours",
            Api::OpenaiResponses,
            "AZURE_OPENAI_AD_TOKEN",
            "/openai/v1/responses",
            ("authorization", bearer),
        ),
        (
            "bedrock/us.anthropic.claude-opus-5-6",
            Api::Anthropic,
            "AWS_BEARER_TOKEN_BEDROCK",
            "/anthropic/v1/messages",
            ("x-api-key", KEY),
        ),
        (
            "bedrock/openai.gpt-6.2-sol",
            Api::OpenaiResponses,
            "AWS_BEARER_TOKEN_BEDROCK",
            "/openai/v1/responses",
            ("authorization", bearer),
        ),
        (
            "vertex/gemini-4-neon",
            Api::Gemini,
            "GOOGLE_CLOUD_API_KEY",
            "/v1/publishers/google/models/gemini-4-neon:",
            ("x-goog-api-key", KEY),
        ),
        ("vertex/claude-opus-5-6", Api::Anthropic, "TOKEN", vertex, ("authorization", bearer)),
    ] {
        let config = if variable == "TOKEN" { "provider: {bearerTokenEnv: TOKEN}" } else { "{}" };
        let (world, server) =
            (World::new().var(variable, KEY).configured(config), ModelServer::start(api, [done()]));
        let played =
            world.run_as(model, &server, &["--base-url", &format!("http://{}", server.address())]);
        played.assert_ended("succeeded", "completed", 0);
        let request = &played.requests[0];
        assert!(request.path.starts_with(path), "{}", request.path);
        assert_eq!(request.headers[header.0], header.1);
        assert_eq!(request.body.get("anthropic_version").is_some(), path == vertex);
    }
}

#[test]
fn a_clouds_address_follows_from_its_own_variables() {
    let world = World::new()
        .var("AWS_BEARER_TOKEN_BEDROCK", KEY)
        .configured("provider: {id: vertex, tokenCommand: ['false']}");
    let address = |world: &World, model| world.probatum(&["doctor", "--model", model]).out;
    assert_has(address(&world, "bedrock/claude"), "AWS_REGION is not set");
    let world = world
        .var("AWS_REGION", "eu-west-1")
        .var("GOOGLE_CLOUD_PROJECT", "shop")
        .var("CLOUD_ML_REGION", "eu");
    assert_has(
        address(&world, "bedrock/claude"),
        "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1",
    );
    assert_has(
        address(&world, "vertex/claude"),
        "https://aiplatform.eu.rep.googleapis.com/v1/projects/shop/locations/eu",
    );
    assert_has(
        address(&world.var("AWS_REGION", "x.example/"), "bedrock/claude"),
        "letters, digits and dashes",
    );
}

#[test]
fn a_token_command_runs_once_and_again_when_its_token_is_refused() {
    let counting = "[sh, -c, 'echo >>~/count; echo dummy-token-$(wc -l <~/count)']";
    let world =
        World::new().configured(&format!("provider: {{id: mock, tokenCommand: {counting}}}"));
    let played =
        world.play(FULL, [read("a"), Answer::status(401, "dummy-token-1 has expired"), done()]);
    played.assert_ended("succeeded", "completed", 0);
    let tokens =
        played.requests.iter().map(|it| it.headers["authorization"].chars().last().unwrap());
    assert_eq!(String::from_iter(tokens), "112");
    assert_lacks(format!("{:?}", played.events), "dummy-token-1");

    let failing = world.configured(
        "provider: {id: mock, tokenCommand: [sh, -c, 'echo log in first >&2; exit 1']}",
    );
    assert_has(&failing.play(FULL, [done()]).result["detail"], "log in first");
}

#[test]
fn an_unknown_certificate_authority_is_named() {
    let world = World::new();
    world.shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own -addext basicConstraints=CA:false -keyout ../k -out ../c 2>/dev/null");
    let arguments = "s_server -accept 127.0.0.1:0 -key ../k -cert ../c -www -naccept 1";
    let mut server =
        world.program("openssl").args(arguments.split(' ')).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let said = world.probatum(&[
        "run",
        "x",
        "--model",
        "own/m",
        "--base-url",
        &format!("https://{address}"),
    ]);
    server.kill().and_then(|()| server.wait()).unwrap();
    let said = said.out + &said.err;
    assert_has(&said, "UnknownIssuer");
    assert_has(&said, "SSL_CERT_FILE");
}

#[test]
fn a_resume_does_not_follow_a_variable_to_another_host() {
    let (first, other) = (serve([read("a")]), serve([]));
    let world = World::new().var("OPENAI_BASE_URL", first.base_url());
    assert_eq!(world.probatum(&["run", "x", "--model", "openai/qwen", "--max-turns", "1"]).code, 3);
    let moved = world.var("OPENAI_BASE_URL", other.base_url());
    moved.probatum(&["resume", "last", "--max-turns", "5"]).assert_refused("--base-url");
    assert!(other.requests().is_empty());
}

#[test]
fn a_printed_token_and_each_part_of_a_secret_header_are_masked() {
    let (token, part) = ("Tk55Lm81ZqNo77Pq", "Zq81LmNo55Pq77Rs");
    let config = format!(
        "provider: {{id: mock, headersEnv: {{cookie: GATE}}, tokenCommand: [echo, {token}]}}"
    );
    let world = World::with(&[("notes", &format!("{token} {part} region"))])
        .configured(&config)
        .var("GATE", format!("sid={part}; region=eu"));
    let played = world.play(FULL, [read("notes"), Answer::status(400, format!("bad {part}"))]);
    assert_eq!(played.results()[0]["content"], "[probatum:masked] [probatum:masked] region");
    assert_lacks(&played.result["detail"], part);
}
