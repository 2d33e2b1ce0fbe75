use probatum_core::{EffectKind, ExtensionKind, McpServer};

use crate::{World, assert_has};

const LOOKUP: &str =
    "tools:\n- name: lookup\n  description: Finds.\n  command: [python3, lookup.py]\n";
const READS: &str = "  effect: {operations: [read]}\n";

#[test]
fn a_mistake_is_refused_with_its_line() {
    let tool = |more: &str| format!("{LOOKUP}{more}");
    let named = |name: &str| tool(READS).replace("name: lookup", &format!("name: {name}"));
    let schema = |schema: &str| tool(&format!("{READS}  parameters: {schema}"));
    let server = |keys: &str| format!("mcp:\n  servers:\n    docs: {keys}\n");
    let rule = |rule: &str| {
        format!("{LOOKUP}{READS}{}permissions:\n  deny:\n  - {rule}", server("{command: x}"))
    };
    let cases = [
        (tool(""), ":2:9: this tool must say what it does"),
        (tool("  effect: {operations: []}"), ":5:24: name at least one"),
        (tool("  effect: {operations: [wirte]}"), "did you mean `write`?"),
        (tool("  effects: {operations: [read]}"), "did you mean `effect`?"),
        (named("Bash"), ":2:9: `Bash` is a built-in tool"),
        (named("look up"), ":2:9: a tool's name starts with a letter"),
        (named("a__b"), ":2:9: a tool's name starts with a letter"),
        (named("docs") + &server("{command: x}"), ":8:11: another tool or server has this name"),
        (schema("{type: string}"), ":6:15: a tool's arguments are an object"),
        (schema("{type: object, properties: {id: {type: int}}}"), ":6:15: this is no JSON Schema"),
        (schema("{type: object, $ref: other.json}"), ":6:15: this is no JSON Schema"),
        (server("{}"), ":3:11: a server has either a `command` or a `url`"),
        (server("{command: x, url: 'http://localhost'}"), ":3:11: a server has either"),
        (server("{command: x, tokenEnv: T}"), ":3:11: `tokenEnv` is for a `url`"),
        (server("{url: 'http://localhost', args: []}"), ":3:11: `args` and `env` are for"),
        (server("{url: 'localhost:80'}"), ":3:17: expected an http or https URL"),
        (server("{url: 'http://me:pw@localhost'}"), "`tokenEnv: DOCS_TOKEN`"),
        (server("{command: x, env: [A=b]}"), ":3:30: expected a variable's bare name"),
        (server("{command: x, env: {A: b}}"), "expected a list"),
        (server("{command: 'x | y'}"), ":3:21: no shell reads"),
        (rule("lokup"), ":11:5: unknown tool `lokup`; did you mean `lookup`?"),
        (rule("dosc__search"), ":11:5: unknown tool `dosc`; did you mean `docs`?"),
        (rule("lookup__x"), ":11:5: unknown tool `lookup__x`"),
        (rule("web_fecth"), ":11:5: unknown tool `web_fecth`; did you mean `web_fetch`?"),
        (rule("lookup(x)"), ":11:5: `lookup` is not a tool that takes a pattern"),
        (rule("web_fetch(https://example.com/)"), ":11:5: expected a host"),
    ];
    for (text, message) in cases {
        assert_has(&World::new().user(&text).refusal(), message);
    }
}

#[test]
fn layers_add_up_and_a_project_can_name_the_users_tools() {
    let user = format!("{LOOKUP}{READS}mcp: {{servers: {{docs: {{command: old}}}}}}");
    let project = "mcp: {servers: {docs: {command: npx -y, args: [server, 1.10]}}}\r\n\
        permissions: {allow: [lookup, docs__search]}";
    let extensions = World::new().user(&user).project(project).load().extensions;
    assert_eq!(extensions.iter().map(|it| &it.name).collect::<Vec<_>>(), ["lookup", "docs"]);
    let command = ["npx", "-y", "server", "1.10"].map(String::from).into();
    assert_eq!(
        extensions[1].kind,
        ExtensionKind::Server(McpServer::Stdio { is_unconfined: false, command, env: Vec::new() })
    );
    assert_eq!(extensions[1].effects, [EffectKind::Network, EffectKind::External].into());
}

#[test]
fn trust_lists_each_tool_and_server() {
    let servers = "mcp:\n  servers:\n    a: {command: [srv, \"\\e\"], env: [A_KEY]}\n    \
        b: {url: 'https://example.com/mcp', tokenEnv: B_KEY, effect: {operations: [read]}}";
    let world = World::new().untrusted(format!("{LOOKUP}{READS}{servers}"));
    assert_has(&world.refusal(), "probatum trust");
    let powers = world.loader.project_file().unwrap().unwrap().powers();
    assert_eq!(
        powers[0],
        "offer the tool lookup (read), which runs in the sandbox: python3 lookup.py"
    );
    assert_has(
        &powers[1],
        "start the MCP server a (network, external) without asking, in the sandbox, with the secret in $A_KEY: srv ",
    );
    assert!(!powers[1].contains('\x1b'));
    assert_eq!(
        powers[2],
        "connect to the MCP server b (read) at https://example.com/mcp, with the secret in $B_KEY"
    );
}
