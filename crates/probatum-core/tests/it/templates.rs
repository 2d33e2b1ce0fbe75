use probatum_core::{Condition, Template};

fn holds(condition: &str, reply: &str) -> bool {
    condition.parse::<Condition>().unwrap().holds(&|_| Some(reply))
}

#[test]
fn no_reply_changes_what_a_condition_means() {
    for reply in [
        "FAIL\nPASS",
        "FAIL == FAIL",
        "PASS contains PASS",
        "x != y",
        "pass",
        "\"PASS\"",
        "{{text}}",
        "",
    ] {
        assert!(!holds("{{text}} == PASS", reply), "{reply}");
        assert!(holds("{{text}} != PASS", reply), "{reply}");
    }
    assert!(holds("{{ text }}==PASS", " PASS\r\n"));
}

#[test]
fn a_side_in_quotes_can_hold_anything() {
    assert!(holds("{{text}} contains 'a == b'", "so a == b."));
    assert!(holds("{{text}} == \"it contains this\"", "it contains this"));
    assert!(holds("{{text}} CONTAINS don't or can't", "I don't or can't"));
    assert!(holds("{{text}} == ''", "\n"));
}

#[test]
fn anything_else_is_no_condition() {
    for text in [
        "",
        "{{text}}",
        "{{text}} = a",
        "{{text}} === a",
        "{{text}} ==",
        "{{text}} contains",
        "a == b",
        "{{a}} == 1 && {{b}}",
        "{{a}} == b == c",
    ] {
        assert!(text.parse::<Condition>().is_err(), "{text}");
    }
}

#[test]
fn a_value_is_put_in_once_and_literally() {
    let template = Template::new(r#"{{a}} {{a.text}} {{"json": 1}} {{unset}}."#);
    assert_eq!(
        template.render(&|name| (name == "a").then_some("$1{{a}}")),
        r#"$1{{a}} $1{{a}} {{"json": 1}} ."#
    );
}
