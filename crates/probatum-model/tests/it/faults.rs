//! What is retried, and how the rest fails.

use std::thread;
use std::time::{Duration, SystemTime};

use probatum_core::{Api, Cancel, Interrupt};
use probatum_model::{ModelError, ReplyProgress};
use probatum_testkit::{Answer, ModelServer};
use serde_json::{Value, json};

use crate::support::{APIS, Chat, KEY, chunk, serve, serve_as, settings};

fn error(message: &str) -> Value {
    json!({"error": {"message": message}})
}

/// The wait and the reason of the one retry that `answer` causes.
fn retry_of(api: Api, answer: Answer) -> (Duration, String) {
    let (server, mut chat) = serve(api, [answer, Answer::text("ok")]);
    assert_eq!(chat.step().unwrap().turn.text(), "ok");
    assert_eq!(chat.text, "ok");
    let requests = server.requests();
    assert_eq!(requests[0].body, requests[1].body);
    chat.retries.remove(0)
}

/// The error that `answer` causes, with no retry.
fn failure_of(api: Api, answer: Answer) -> ModelError {
    let (server, mut chat) = serve(api, [answer, Answer::text("ok")]);
    let error = chat.step().unwrap_err();
    assert_eq!(server.requests().len(), 1, "{error}");
    error
}

#[test]
fn a_broken_turn_is_discarded_and_retried() {
    for api in APIS {
        let half = Answer::call("read", json!({})).with_text("Half").without_stop();
        for (answer, reason) in [
            (half.clone(), "without a stop reason"),
            (half.then_hang_up(), "the stream broke"),
            (Answer::raw("data: [DONE]\n\n"), "without a stop reason"),
            (Answer::raw("data: {\"cho\n\n"), "not JSON"),
            (Answer::status(502, "<html>Bad Gateway</html>"), "HTTP 502"),
            (Answer::status(529, error("Overloaded")), "HTTP 529: Overloaded"),
            (Answer::status(200, error("Upstream failed")), "Upstream failed"),
        ] {
            let (_, given) = retry_of(api, answer);
            assert!(given.contains(reason), "{api:?}: {given}");
        }
    }
}

#[test]
fn a_turn_that_says_nothing_is_given_back_as_unfinished() {
    for api in APIS {
        for answer in [
            Answer::empty(),
            Answer::text(" \n").with_reasoning("Only thought", "S"),
            Answer::empty().with_reasoning("Long thought", "S").truncated(),
        ] {
            let (server, mut chat) = serve(api, [answer]);
            assert!(chat.step().unwrap().turn.unfinished.is_some(), "{api:?}");
            assert_eq!(server.requests().len(), 1);
        }
    }
}

#[test]
fn an_error_inside_a_stream_is_retried() {
    let failed = json!({"error": {"code": "server_error", "message": "Oops"}});
    for (api, event) in [
        (Api::OpenaiCompletions, json!({"error": {"code": 502, "message": "Oops"}})),
        (Api::OpenaiCompletions, json!({"error": "Oops"})),
        (Api::OpenaiCompletions, json!({"choices": [failed]})),
        (
            Api::OpenaiCompletions,
            json!({"choices": [{"delta": {"content": "Oops"}}], "error": "Oops"}),
        ),
        (Api::OpenaiResponses, json!({"type": "error", "code": "server_error", "message": "Oops"})),
        (Api::OpenaiResponses, json!({"type": "response.failed", "response": failed})),
        (
            Api::Anthropic,
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Oops"}}),
        ),
        (Api::Gemini, json!({"error": {"code": 503, "message": "Oops", "status": "UNAVAILABLE"}})),
    ] {
        assert_eq!(retry_of(api, Answer::events([event])).1, "Oops");
    }
    let malformed = json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]});
    assert!(
        retry_of(Api::Gemini, Answer::events([malformed])).1.contains("MALFORMED_FUNCTION_CALL")
    );
}

#[test]
fn retries_are_bounded_and_every_attempt_is_accounted_for() {
    for max_retries in [0, 3] {
        let broken = |_: &_| Answer::text("Half").with_usage(7, 1).without_stop();
        let server = ModelServer::with(Api::Anthropic, broken);
        let mut chat =
            Chat { max_retries, ..Chat::connect(&settings(Api::Anthropic, &server), &[]) };
        let attempts = max_retries + 1;
        let message = "the reply ended without a stop reason".into();
        assert_eq!(chat.step(), Err(ModelError::RetriesExhausted { attempts, message }));
        assert_eq!(server.requests().len(), attempts as usize);
        assert_eq!(
            chat.wasted.iter().map(|(usage, _)| usage.input_tokens).sum::<u64>(),
            7 * u64::from(attempts)
        );
    }
}

#[test]
fn the_first_token_and_idle_limits_are_separate() {
    for api in APIS {
        let begun = Answer::text("Half").without_stop();
        for (answer, variable, reason) in [
            (Answer::stall(), "PROBATUM_MODEL_START_MS", "no first token"),
            (begun.then_stall(), "PROBATUM_MODEL_IDLE_MS", "stalled"),
        ] {
            let server = ModelServer::with(api, move |_| answer.clone());
            let mut chat = Chat {
                max_retries: 1,
                ..Chat::connect(&settings(api, &server), &[(variable, "50")])
            };
            assert!(matches!(chat.step(), Err(ModelError::RetriesExhausted { attempts: 2, .. })));
            assert!(chat.retries[0].1.contains(reason), "{api:?}: {:?}", chat.retries);
        }
    }
}

#[test]
fn keep_alives_let_hidden_thinking_outlast_both_limits_up_to_its_own() {
    let limits = [
        ("PROBATUM_MODEL_START_MS", "2000"),
        ("PROBATUM_MODEL_IDLE_MS", "2000"),
        ("PROBATUM_MODEL_THINK_MS", "2500"),
    ];
    thread::scope(|scope| {
        for (api, text) in APIS.into_iter().flat_map(|api| [(api, ""), (api, "Half")]) {
            scope.spawn(move || {
                let answer = Answer::text(text).without_stop().then_keep_alive();
                let server = ModelServer::start(api, [answer]);
                let mut chat =
                    Chat { max_retries: 0, ..Chat::connect(&settings(api, &server), &limits) };
                let error = chat.step().unwrap_err().to_string();
                assert!(error.contains("2.5s"), "{api:?}: {error}");
            });
        }
    });
}

#[test]
fn a_short_retry_after_sets_the_wait() {
    let limited =
        Answer::status(429, error("Too many tokens: reduce the length of the messages or wait"));
    let details =
        json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.020s"}]);
    let per_minute =
        json!({"error": {"message": "You exceeded your current quota", "details": details}});
    for answer in [
        limited.clone().with_header("retry-after", "0.02"),
        limited.with_header("retry-after", "1").with_header("retry-after-ms", "20"),
        Answer::status(429, per_minute),
    ] {
        assert_eq!(retry_of(Api::Gemini, answer).0, Duration::from_millis(20));
    }
}

#[test]
fn a_spent_quota_or_a_long_wait_is_unavailable() {
    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    let daily = json!([{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}, {"retryDelay": "1s"}]);
    for answer in [
        Answer::status(429, error("Slow down")).with_header("retry-after", "7200"),
        Answer::status(503, "").with_header("retry-after", &tomorrow),
        Answer::status(
            429,
            json!({"error": {"message": "Check your plan", "code": "insufficient_quota"}}),
        ),
        Answer::status(429, json!([{"error": {"message": "Quota exceeded", "details": daily}}])),
        Answer::status(400, error("Your credit balance is too low to access the Anthropic API")),
        Answer::status(402, error("Insufficient credits")),
    ] {
        let error = failure_of(Api::OpenaiCompletions, answer);
        assert!(matches!(error, ModelError::Unavailable { .. }), "{error}");
    }
}

#[test]
fn a_refused_key_names_its_variable() {
    for answer in [
        Answer::status(401, ""),
        Answer::status(403, ""),
        Answer::status(400, error("API key not valid.")),
    ] {
        let error = failure_of(Api::Gemini, answer);
        assert!(
            matches!(error, ModelError::Unauthorised { .. })
                && error.to_string().contains("MY_KEY"),
            "{error}"
        );
    }
}

#[test]
fn what_a_server_echoes_is_masked_short_and_plain() {
    let echo = format!("Bad key {KEY}\n\x1b[2J for query-secret {}", "é".repeat(9_000));
    let escaped = json!({"got": KEY}).to_string().replace('/', "\\/");
    for answer in [
        Answer::status(401, error(&echo)),
        Answer::status(404, &echo),
        Answer::status(500, escaped),
        Answer::events([error(&echo)]),
    ] {
        let (_server, mut chat) = serve_as(Api::Anthropic, vec![answer; 3], |settings| {
            settings.base_url.as_mut().unwrap().push_str("?key=query-secret");
        });
        let error = chat.step().unwrap_err();
        let shown = format!("{error} {error:?} {:?} {:?}", chat.retries, chat.model.info());
        assert!(shown.contains("[probatum:masked]"), "{shown}");
        assert!(!shown.contains("0123456789") && !shown.contains("query-secret"), "{shown}");
        assert!(error.to_string().len() < 800 && !error.to_string().contains(char::is_control));
    }
}

#[test]
fn overflow_is_recognised_in_every_providers_words() {
    let statuses = [
        (
            400,
            "This model's maximum context length is 128000 tokens. However, you requested 130000",
        ),
        (400, "Your input exceeds the context window of this model."),
        (400, "prompt is too long: 213462 tokens > 200000 maximum"),
        (400, "input length and `max_tokens` exceed context limit: 198000 + 32000 > 200000"),
        (
            400,
            "The input token count (1196265) exceeds the maximum number of tokens allowed (1048576).",
        ),
        (
            400,
            "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
        ),
        (
            400,
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        ),
        (400, "Please reduce the length of the messages or completion."),
        (500, "the input length exceeds the context length"),
        (413, "Request Entity Too Large"),
    ];
    let upstream =
        json!({"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}});
    let failed = json!({"error": {"code": "context_length_exceeded", "message": "No"}});
    let answers = statuses
        .map(|(status, message)| Answer::status(status, error(message)))
        .into_iter()
        .chain([
            Answer::status(400, json!({"error": upstream})),
            Answer::events([json!({"type": "response.failed", "response": failed})]),
        ]);
    for answer in answers {
        let error = failure_of(Api::OpenaiResponses, answer);
        assert!(matches!(error, ModelError::ContextOverflow { .. }), "{error}");
    }
}

#[test]
fn a_permanent_fault_is_not_retried() {
    for api in APIS {
        let elsewhere = ModelServer::start(api, [Answer::text("ok")]);
        let invalid = json!({"error": {"type": "invalid_request_error", "message": "Bad tool"}});
        for (answer, cause) in [
            (Answer::status(400, error("Unknown field")), "HTTP 400: Unknown field"),
            (Answer::status(404, error("No such model")), "check the model's name"),
            (
                Answer::status(200, "<html>").with_header("content-type", "text/html"),
                "not an event stream",
            ),
            (
                Answer::status(307, "").with_header("location", &elsewhere.base_url()),
                "never followed",
            ),
            (Answer::events([invalid]), "Bad tool"),
            (Answer::text("Here is").filtered(), "content filter"),
        ] {
            let error = failure_of(api, answer);
            assert!(
                matches!(&error, ModelError::Rejected { message } if message.contains(cause)),
                "{error}"
            );
        }
        assert!(elsewhere.requests().is_empty());
    }
}

#[test]
fn what_is_too_large_is_refused() {
    let megabyte = "x".repeat(1 << 20);
    let calls = (0..5_000).map(|index| chunk(json!({"tool_calls": [{"index": index}]})));
    for (answer, cause) in [
        (Answer::raw(format!("data: {}", megabyte.repeat(17))), "larger than 16 MiB"),
        (Answer::events(vec![chunk(json!({"content": megabyte})); 5]), "larger than 4 MiB"),
        (Answer::events(calls), "4096 parts"),
        (Answer::status(400, &megabyte), "xxx…"),
    ] {
        let error = failure_of(Api::OpenaiCompletions, answer.then_stall());
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_refused_connection_is_retried_only_after_the_server_has_answered() {
    // The port stays ours, but nothing listens on it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("http://{}/v1", socket.local_addr().unwrap());
    let (_server, mut chat) =
        serve_as(Api::Anthropic, [], |settings| settings.base_url = Some(closed.clone()));
    let error = chat.step().unwrap_err();
    assert!(
        matches!(&error, ModelError::Unreachable { url, .. } if url.starts_with(&closed)),
        "{error}"
    );
    assert!(error.to_string().contains("refused") && chat.retries.is_empty(), "{error}");

    let (server, mut chat) = serve(Api::Anthropic, [Answer::text("ok")]);
    chat.step().unwrap();
    let address = server.address();
    drop(server);
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address).unwrap();
    assert!(matches!(chat.step(), Err(ModelError::RetriesExhausted { attempts: 3, .. })));
}

#[test]
fn an_interrupt_ends_a_stall_and_a_wait_and_prevents_a_request() {
    let interrupted = Err(ModelError::Interrupted(Interrupt::RunTimeout));
    let limited = Answer::status(429, "").with_header("retry-after", "120");
    let (server, mut chat) = serve(Api::Anthropic, [limited, Answer::stall()]);

    let cancel = Cancel::default();
    let on_retry = |progress: &ReplyProgress<'_>| {
        assert!(matches!(progress, ReplyProgress::Retry { attempt: 1, .. }));
        cancel.raise(Interrupt::RunTimeout);
    };
    assert_eq!(chat.reply(&cancel, on_retry), interrupted);
    assert_eq!(chat.reply(&cancel, |_| {}), interrupted);
    assert_eq!(server.requests().len(), 1);

    let cancel = Cancel::default();
    thread::scope(|scope| {
        scope.spawn(|| {
            server.wait_for_requests(2);
            cancel.raise(Interrupt::RunTimeout);
        });
        assert_eq!(chat.reply(&cancel, |_| {}), interrupted);
    });
}
