//! What is read from a stream that arrives whole.

use std::collections::HashSet;

use probatum_core::{Api, Usage};
use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::support::{APIS, calls, chunk, finish, serve};

#[test]
fn text_reasoning_calls_and_usage_arrive_however_the_packets_fall() {
    for api in APIS {
        for packet in [1, 7, usize::MAX] {
            let answer = Answer::calls([("read", json!({"path": "é😀"})), ("ls", json!({}))])
                .with_text("Voilà 日本語")
                .with_reasoning("Hm… ü", "signature")
                .with_usage(100, 20)
                .with_cached(60)
                .in_packets(packet);
            let (_server, mut chat) = serve(api, [answer]);
            let reply = chat.step().unwrap();
            assert_eq!(calls(&reply), [r#"read {"path":"é😀"}"#, "ls {}"], "{api:?}");
            assert_eq!(
                [reply.turn.text(), chat.text, chat.reasoning],
                ["Voilà 日本語", "Voilà 日本語", "Hm… ü"]
            );
            let usage = Usage {
                input_tokens: 100,
                output_tokens: 20,
                cache_read_tokens: 60,
                cache_write_tokens: 0,
            };
            assert_eq!((reply.usage, reply.truncated), (Some(usage), false), "{api:?}");
        }
    }
}

#[test]
fn comments_other_line_ends_and_a_byte_order_mark_are_parsed() {
    let usage = json!({"choices": null, "usage": {"prompt_tokens": 3, "completion_tokens": 1}});
    let (text, stop) = (chunk(json!({"content": "hi", "tool_calls": null})), finish("stop"));
    let stream = format!(
        "\u{feff}data:{text}\n\n: PROCESSING\n\ndata:\n\nid: 1\ndata: {stop}\n\ndata: {usage}\n\n"
    );
    for line_end in ["\n", "\r\n", "\r"] {
        let (_server, mut chat) =
            serve(Api::OpenaiCompletions, [Answer::raw(stream.replace('\n', line_end))]);
        let reply = chat.step().unwrap();
        assert_eq!((reply.turn.text().as_str(), reply.usage.unwrap().total()), ("hi", 4));
    }
}

fn delta(
    index: Option<u32>,
    id: Option<&str>,
    name: Option<&str>,
    arguments: impl Into<Value>,
) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    chunk(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
}

fn joined(deltas: impl IntoIterator<Item = Value>, reason: &str) -> Vec<String> {
    let answer = Answer::events(deltas.into_iter().chain([finish(reason)]));
    let (_server, mut chat) = serve(Api::OpenaiCompletions, [answer, Answer::text("ok")]);
    let reply = chat.step().unwrap();
    chat.step().unwrap();
    calls(&reply)
}

#[test]
fn calls_stay_apart_whatever_their_index_and_id() {
    let pieces = |call: usize| {
        [String::new(), r#"{"n":{}"#.into(), format!(r#","m":{call}}}"#), String::new()]
    };
    for indexes in [[Some(0), Some(1)], [Some(1), Some(5)], [Some(0), Some(0)], [None, None]] {
        for ids in
            [[Some("a"), Some("b")], [Some("a"), Some("a")], [Some(""), Some("")], [None, None]]
        {
            for names in [["read", "ls"], ["read", "read"]] {
                for repeats_head in [false, true] {
                    let deltas = (0..2).flat_map(|call| {
                        pieces(call).into_iter().enumerate().map(move |(n, piece)| {
                            let has_head = n == 0 || repeats_head;
                            let (id, name) =
                                (ids[call].filter(|_| has_head), has_head.then_some(names[call]));
                            delta(indexes[call], id, name, piece)
                        })
                    });
                    let expected =
                        [0, 1].map(|call| format!("{} {}", names[call], pieces(call).concat()));
                    assert_eq!(
                        joined(deltas, "tool_calls"),
                        expected,
                        "{indexes:?} {ids:?} {repeats_head}"
                    );
                }
            }
        }
    }
}

#[test]
fn interleaved_calls_are_told_apart_by_index_or_by_id() {
    for (indexes, ids) in
        [([Some(0), Some(1)], [None, None]), ([None, None], [Some("a"), Some("b")])]
    {
        let deltas = [
            delta(indexes[0], ids[0], Some("read"), r#"{"a":"#),
            delta(indexes[1], ids[1], Some("read"), r#"{"b":"#),
            delta(indexes[0], ids[0], None, "1}"),
            delta(indexes[1], ids[1], None, "2}"),
        ];
        assert_eq!(joined(deltas, "tool_calls"), [r#"read {"a":1}"#, r#"read {"b":2}"#]);
    }
}

#[test]
fn arguments_come_through_as_sent_and_content_decides_over_the_stop_reason() {
    let deltas = [
        delta(Some(0), None, Some("empty"), ""),
        delta(Some(1), None, Some("object"), json!({"z": 1, "a": "{}"})),
        delta(Some(2), None, Some("nested"), r#"{ "argv": "[\"ls\"]" }"#),
        delta(Some(3), None, Some("broken"), "{not json"),
    ];
    let expected = [
        "empty ",
        r#"object {"z":1,"a":"{}"}"#,
        r#"nested { "argv": "[\"ls\"]" }"#,
        "broken {not json",
    ];
    assert_eq!(joined(deltas, "stop"), expected);
    assert!(joined([chunk(json!({"content": "Only words"}))], "tool_calls").is_empty());
}

#[test]
fn missing_and_reused_ids_are_replaced() {
    for api in APIS {
        for id in ["", "call00002"] {
            let twice = Answer::calls([("read", json!({})), ("ls", json!({}))]).with_call_id(id);
            let (_server, mut chat) = serve(api, [twice.clone(), twice, Answer::text("ok")]);
            let replies = [(); 3].map(|()| chat.step().unwrap());
            let ids: HashSet<_> =
                replies.iter().flat_map(|reply| reply.turn.calls()).map(|call| &*call.id).collect();
            assert_eq!((ids.len(), ids.contains(id)), (4, !id.is_empty()), "{api:?}");
        }
    }
}

#[test]
fn a_call_at_the_token_limit_is_cut_off_and_the_next_history_is_valid() {
    for api in APIS {
        for last in [r#"{"path":"a.py","content":"def f"#, r#"{"path":"closed by the server"}"#, ""]
        {
            let cut =
                Answer::call("read", json!({"path": "a"})).with_raw_call("write", last).truncated();
            let (server, mut chat) = serve(api, [cut, Answer::text("ok")]);
            let reply = chat.step().unwrap();
            assert!(reply.truncated);
            assert_eq!(calls(&reply), [r#"read {"path":"a"}"#, "write cut off"], "{api:?}");
            chat.step().unwrap();
            assert!(!server.requests()[1].body.to_string().contains("def f"));
        }
    }
}

#[test]
fn a_closing_chunk_does_not_hide_the_token_limit() {
    assert_eq!(
        joined([delta(Some(0), None, Some("write"), "{}"), finish("length")], "stop"),
        ["write cut off"]
    );
}

#[test]
fn a_cut_off_item_that_only_the_last_event_lists_is_kept() {
    let call =
        json!({"type": "function_call", "call_id": "c", "name": "write", "arguments": "{\"pa"});
    let response = json!({"incomplete_details": {"reason": "max_output_tokens"}, "output": [call]});
    let answer = Answer::events([json!({"type": "response.incomplete", "response": response})]);
    let (_server, mut chat) = serve(Api::OpenaiResponses, [answer]);
    assert_eq!(calls(&chat.step().unwrap()), ["write cut off"]);
}

#[test]
fn malformed_arguments_and_odd_names_leave_a_valid_history() {
    for api in APIS {
        let odd = Answer::raw_call("functions.read", "{not json")
            .with_raw_call("ls", "[1]")
            .with_text("\n\n");
        let (server, mut chat) = serve(api, [odd, Answer::text("ok")]);
        assert_eq!(chat.step().unwrap().turn.calls().next().unwrap().name, "functions.read");
        chat.step().unwrap();
        assert_eq!(server.requests()[1].tool_results(), ["done", "done"]);
    }
}

#[test]
fn a_reply_is_whole_at_its_stop_reason_even_if_the_connection_then_breaks() {
    let answer = Answer::events([chunk(json!({"content": "hi"})), finish("stop")]).then_hang_up();
    let (_server, mut chat) = serve(Api::OpenaiCompletions, [answer]);
    let reply = chat.step().unwrap();
    assert_eq!((reply.turn.text().as_str(), reply.usage), ("hi", None));
}
