use std::fs;

use probatum_core::Flow;

use crate::{World, assert_has, doc};

const STEP: &str = "workflow:\n  - {id: a, type: prompt, input: hi, saveAs: first}\n";

#[test]
fn each_mistake_is_refused_with_its_line() {
    let after_a_step = |line: &str| format!("{STEP}{line}");
    let in_a_loop = |line: &str| format!("loop:\n  execute: {{input: hi}}\n{line}");
    for (text, cause) in [
        (
            after_a_step("  - {id: b, type: call, agent: mian, input: hi}"),
            "unknown agent `mian`; did you mean `main`?",
        ),
        (after_a_step("  - {id: a, type: prompt, input: hi}"), "another step has this id"),
        (
            after_a_step("  - {id: p, type: parallel, steps: [{id: a, type: prompt, input: hi}]}"),
            "another step has this id",
        ),
        (
            after_a_step("  - {id: b, type: prompt, input: '{{frist}}'}"),
            "unknown variable `frist`; did you mean `first`?",
        ),
        (
            after_a_step("  - {id: b, type: prompt, input: '{{own}}', saveAs: own}"),
            "unknown variable `own`",
        ),
        (
            after_a_step(
                "  - {id: p, type: parallel, steps: [{id: b, type: call, input: hi, saveAs: x}, {id: c, type: call, input: '{{x}}'}]}",
            ),
            "unknown variable `x`",
        ),
        (
            after_a_step(
                "  - {id: p, type: parallel, steps: [{id: b, type: call, input: hi, saveAs: x}, {id: c, type: switch, on: first, cases: {y: [{id: d, type: call, input: hi, saveAs: x}]}}]}",
            ),
            "saves the same variable",
        ),
        (after_a_step("  - {id: b, type: prompt}"), "needs `input`"),
        (after_a_step("  - {id: b, type: prompt, input: hi, then: []}"), "takes no `then`"),
        (after_a_step("  - {id: b, type: promt}"), "did you mean `prompt`?"),
        (
            after_a_step("  - {id: b, type: if, condition: '{{first}} > 3', then: []}"),
            "a condition is one of",
        ),
        (
            after_a_step("  - {id: b, type: if, condition: 'first == yes', then: []}"),
            "names no variable",
        ),
        (
            after_a_step("  - {id: b, type: switch, on: second, cases: {}}"),
            "unknown variable `second`",
        ),
        (
            after_a_step("  - {id: b, type: switch, on: first, cases: {yes: [], YES: []}}"),
            "letter case",
        ),
        (after_a_step("loop: {execute: {input: hi}, verify: {checks: true}}"), "not both"),
        (after_a_step("defaultAgent: nobody"), "unknown agent `nobody`"),
        (in_a_loop("  verify: {input: hi}"), "needs `input` and `passIf`"),
        (
            in_a_loop("  verify: {input: '{{plan.text}}', passIf: '{{text}} == a'}"),
            "unknown variable `plan`",
        ),
        (
            "agents:\n  main:\n    tools: [{id: raed}]".to_owned(),
            "unknown tool `raed`; did you mean `read`?",
        ),
        ("agents:\n  main:\n    skills: [absent]".to_owned(), "SKILL.md"),
    ] {
        let refusal = World::new().untrusted(&text).refusal();
        assert_has(&refusal, cause);
        assert_has(&refusal, "probatum.yaml:3:");
    }
}

#[test]
fn the_documented_examples_load_together() {
    let page = fs::read_to_string(doc("reference/agents.md")).unwrap();
    let blocks: Vec<_> = page.split("```").filter_map(|block| block.strip_prefix("yaml")).collect();
    let [agents, workflow, verified_loop] = blocks[..] else { panic!("{blocks:?}") };
    let load = |flow: &str| {
        let world = World::new();
        let skill = world.loader.project.join("skills/release-notes");
        fs::create_dir_all(&skill).unwrap();
        fs::write(skill.join("SKILL.md"), "\n# Release notes\nText").unwrap();
        world.project(&format!("{agents}{flow}")).load().team
    };
    assert!(matches!(load(workflow).flow, Some(Flow::Workflow(steps)) if steps.len() == 2));
    let team = load(verified_loop);
    assert!(matches!(team.flow, Some(Flow::Loop(_))));
    assert_eq!([&team.default.name, &team.default.skills[0].name], ["coder", "release-notes"]);
}

#[test]
fn a_team_comes_whole_from_the_highest_file() {
    let world = World::new().user(&format!("agents: {{mine: {{}}}}\n{STEP}"));
    assert!(world.load().team.flow.is_some());
    let team = world.project("agents: {theirs: }").load().team;
    assert_eq!((team.default.name.as_str(), team.others.len(), team.flow), ("theirs", 0, None));
}
