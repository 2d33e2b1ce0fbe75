//! What becomes of a value on its way to a tool and back.

use probatum_core::{ErrorKind, MASK};
use probatum_gate::CallResult;
use serde_json::json;

use crate::Fixture;

#[test]
fn doubly_encoded_arguments_are_decoded_except_where_text_is_wanted() {
    let fixture = Fixture::new(|_| ());
    let arguments = json!({ "text": "[1]", "numbers": r#"["2", 3.0]"# });
    let result = json!(fixture.call("look", json!(arguments.to_string()), None).1);
    assert_eq!([&result["text"], &result["numbers"]], [&json!("[1]"), &json!([2, 3])]);
}

#[test]
fn a_secret_is_masked_in_a_result_and_in_a_failure() {
    const SECRET: &str = "q7Zp2Lw9Xk41";
    let fixture = Fixture::new(|terms| terms.secrets.learn_declared("SERVICE_TOKEN", SECRET));
    let (_, echoed) = fixture.call("look", json!({ "text": format!("it is {SECRET}") }), None);
    assert_eq!(json!(echoed)["text"], format!("it is {MASK}"));

    let (_, refused) = fixture.call("look", json!({ "numbers": [SECRET] }), None);
    let message = refused.failure.unwrap().message;
    assert!(message.contains(MASK) && !message.contains(SECRET), "{message}");
}

#[test]
fn a_result_survives_its_json_form() {
    let mut failed = CallResult::failed(ErrorKind::Timeout, "slow").with(json!({ "job_id": "j1" }));
    failed.advice = Some("wait".to_owned());
    failed.failure.as_mut().unwrap().state_changed = true;
    let failed_form = json!({
        "ok": false, "error_kind": "timeout", "message": "slow", "state_changed": true,
        "job_id": "j1", "advice": "wait",
    });
    let sent = CallResult::of(json!({ "message": "sent" }));
    for (result, form) in [(failed, failed_form), (sent, json!({ "ok": true, "message": "sent" }))]
    {
        assert_eq!(json!(result), form);
        assert_eq!(serde_json::from_value::<CallResult>(form).unwrap(), result);
    }
}
