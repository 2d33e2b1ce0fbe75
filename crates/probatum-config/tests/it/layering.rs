use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use probatum_config::{Config, Flags};
use probatum_core::{Limits, Mode, Network, Profile, ProviderSettings, Rule};

use crate::{World, assert_has, documented_example};

const CORP: &str = "
provider:
  id: corp
  model: big
  baseUrl: https://corp.example/v1
  api: anthropic
  apiKeyEnv: CORP_KEY
  contextWindow: 1000
  maxTokens: 100
  price: {input: 1, output: 2}
";

fn model(name: &str) -> Flags {
    Flags { model: Some(name.into()), ..Flags::default() }
}

fn provider(world: &World, flags: Flags) -> ProviderSettings {
    world.load_with(flags).provider.unwrap()
}

fn bare(id: &str, model: Option<&str>) -> ProviderSettings {
    ProviderSettings { id: id.into(), model: model.map(Into::into), ..Default::default() }
}

#[test]
fn nothing_given_is_the_defaults() {
    assert_eq!(World::new().load(), Config::default());
}

#[test]
fn flags_win_over_the_project_and_the_project_over_the_user() {
    let world = World::new()
        .user("runtime: {maxTurns: 1, maxRetries: 1, maxRepairs: 1}\npermissions: {network: deny}")
        .project("runtime: {maxTurns: 2, maxRetries: 0}\npermissions: {mode: full}\nquality: {profile: strict}");
    let config = world.load_with(Flags {
        max_turns: Some(3),
        max_cost_usd: Some(0.5),
        timeout: Some(Duration::from_secs(9)),
        mode: Some(Mode::Ask),
        ..Flags::default()
    });
    let Limits { max_turns, max_retries, max_repairs, max_cost_usd, run_timeout_ms, .. } =
        config.limits;
    assert_eq!((max_turns, max_retries, max_repairs), (3, 0, 1));
    assert_eq!((max_cost_usd, run_timeout_ms), (Some(0.5), 9000));
    assert_eq!((config.permissions.mode, config.permissions.network), (Mode::Ask, Network::Deny));
    assert_eq!(config.profile, Profile::Strict);
    assert_eq!(config.files, [world.loader.user_file.clone(), world.file()]);
}

#[test]
fn every_runtime_key_reaches_its_own_limit() {
    let world = World::new().user(
        "runtime: {maxTurns: 1, maxToolCalls: 2, maxRetries: 3, maxRepairs: 4, runTimeoutMs: 5,
          maxTokens: 6, maxCostUsd: 7.5, maxToolFailures: 8, maxSteps: 9, stepTimeoutMs: 10}",
    );
    let expected = Limits {
        max_turns: 1,
        max_tool_calls: 2,
        max_retries: 3,
        max_repairs: 4,
        run_timeout_ms: 5,
        max_tokens: Some(6),
        max_cost_usd: Some(7.5),
        max_tool_failures: Some(8),
        max_steps: Some(9),
        step_timeout_ms: Some(10),
    };
    assert_eq!(world.load().limits, expected);
}

#[test]
fn rules_add_up() {
    let world = World::new()
        .user("permissions: {deny: [read(.env)], allow: [bash(ls)]}")
        .project("permissions: {deny: [], allow: [bash(make), bash(ls)]}");
    let permissions = world.load().permissions;
    let texts = |rules: &[Rule]| rules.iter().map(Rule::to_string).collect::<Vec<_>>();
    assert_eq!(texts(&permissions.deny), ["read(.env)"]);
    assert_eq!(texts(&permissions.allow), ["bash(ls)", "bash(make)"]);
}

#[test]
fn another_provider_inherits_only_the_options() {
    let world = World::new().user(&format!("{CORP}options: {{temperature: 0.5}}"));
    let warm = |settings| ProviderSettings { temperature: Some(0.5), ..settings };
    assert_eq!(provider(&world, model("openrouter/a/b")), warm(bare("openrouter", Some("a/b"))));
    let world = world.project("provider: {id: openai}");
    assert_eq!(provider(&world, Flags::default()), warm(bare("openai", None)));
}

#[test]
fn a_block_without_an_id_goes_with_the_provider_below_it() {
    let world = World::new().user(CORP).project("provider: {baseUrl: 'http://127.0.0.1:1'}");
    assert_eq!(provider(&world, Flags::default()).base_url.unwrap(), "http://127.0.0.1:1");
    assert_eq!(provider(&world, model("openai")), bare("openai", None));
}

#[test]
fn naming_the_users_provider_again_brings_its_settings_back() {
    let world = World::new().user(CORP);
    let own = provider(&world, Flags::default());
    let world = world.project("provider: {id: other, baseUrl: 'https://other.example'}");
    assert_eq!(provider(&world, model("Corp")), own);
    assert_eq!(provider(&world, model("corp/big")), own);
}

#[test]
fn another_model_drops_the_price_and_the_window() {
    let world = World::new().user(CORP);
    let own = provider(&world, Flags::default());
    let expected =
        ProviderSettings { model: Some("small".into()), price: None, context_window: None, ..own };
    assert_eq!(provider(&world, model("corp/small")), expected);
    assert_eq!(provider(&world.project("provider: {model: small}"), Flags::default()), expected);
}

#[test]
fn the_remembered_provider_is_the_lowest_layer() {
    let world = World::new().user("provider: {maxTokens: 5}");
    assert_eq!(world.load().provider, None);
    world.loader.remember_provider("gemini").unwrap();
    let capped = |id| ProviderSettings { max_tokens: Some(5), ..bare(id, None) };
    assert_eq!(provider(&world, Flags::default()), capped("gemini"));
    assert_eq!(provider(&world, model("openai")), capped("openai"));
    assert_eq!(fs::read_to_string(&world.loader.user_file).unwrap(), "provider: {maxTokens: 5}");
}

#[test]
fn a_host_or_key_never_attaches_to_the_remembered_provider() {
    let world = World::new();
    world.loader.remember_provider("openai").unwrap();
    let url = Flags { base_url: Some("http://127.0.0.1:1".into()), ..Flags::default() };
    assert_has(&world.refusal_with(url), "--model PROVIDER/MODEL");
    let world = world.user("provider: {apiKeyEnv: MY_KEY}");
    assert_has(&world.refusal(), "no provider is named");
    assert_eq!(provider(&world, model("openai")).api_key_env.unwrap(), "MY_KEY");
}

#[test]
fn a_script_is_relative_to_the_file_that_names_it() {
    let world = World::new().user("provider: {id: scripted, model: a.json}");
    let script = |world: &World, flags| PathBuf::from(provider(world, flags).model.unwrap());
    assert_eq!(script(&world, Flags::default()), world.root.path().join("user/a.json"));
    let world = world.project("provider: {model: b.json}");
    assert_eq!(script(&world, Flags::default()), world.loader.project.join("b.json"));
    assert_eq!(
        script(&world, model("scripted/../c.json")),
        std::path::absolute("../c.json").unwrap()
    );
}

#[test]
fn outputs_are_normalised_and_the_flag_adds() {
    let world = World::new().user("outputs: [mine]").project("outputs: [./a/../b.txt, dist/]");
    let outputs = vec![world.loader.project.join("c"), "b.txt".into()];
    let config = world.load_with(Flags { outputs, ..Flags::default() });
    let texts: Vec<_> = config.outputs.iter().map(|path| path.to_str().unwrap()).collect();
    assert_eq!(texts, ["b.txt", "dist", "c"]);
}

#[cfg(unix)]
#[test]
fn links_count_by_where_they_lead() {
    use std::os::unix::fs::symlink;
    let world = World::new();
    symlink(world.root.path(), world.loader.project.join("out")).unwrap();
    symlink(&world.loader.project, world.root.path().join("alias")).unwrap();
    let output = |path: PathBuf| Flags { outputs: vec![path], ..Flags::default() };
    assert_has(&world.refusal_with(output("out/new/x".into())), "leads out of the project");
    let config = world.load_with(output(world.root.path().join("alias/x")));
    assert_eq!(config.outputs, [PathBuf::from("x")]);
}

#[test]
fn a_config_survives_being_stored() {
    let config = World::new().project(&documented_example()).load();
    let stored = serde_json::to_string(&config).unwrap();
    assert_eq!(serde_json::from_str::<Config>(&stored).unwrap(), config);
}
