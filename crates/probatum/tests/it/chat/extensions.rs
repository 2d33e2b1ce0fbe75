//! An MCP server's tools in a chat.

use serde_json::json;

use crate::code_mode::cell;
use crate::mcp_client::{log, stdio, with_server};
use crate::world::{assert_has, done, serve};

#[test]
fn a_server_lasts_for_the_chat_and_a_scripts_call_waits_for_the_person() {
    let world = with_server(stdio("handshake"), json!({}));
    let echo = || cell("return await tools.docs__echo({to: 'all'})");
    let server = serve([echo(), done(), echo(), done()]);
    let mut chat = world.chat(&server, &[]);
    let question = chat.ask("go");
    for part in [r#"{"to":"all"}"#, "EXTERNAL", "every call of this tool"] {
        assert_has(&question, part);
    }
    chat.ask("a");
    chat.ask("again");
    assert_has(chat.exit(), "without docs__broken");
    assert_eq!(log(&world), "started echo echo closed");
}
