//! Instructions and skills, where people keep them for other agents.

use crate::world::*;

/// What the model is told first, and what the person is.
fn prompt_and_warnings(world: &World) -> (String, String) {
    let model = serve([done()]);
    let said = Said::from(world.run_command(&model, FULL).output().unwrap());
    assert_eq!(said.code, 0, "{said:?}");
    (model.requests()[0].system(), said.err)
}

#[test]
fn a_run_in_a_subfolder_gets_the_instructions_above_it_and_what_they_import() {
    let mut world = World::with(&[
        (
            "AGENTS.md",
            "\u{feff}Top rule.\r\nSee @docs/rules.md, and ask @someone. `@docs/code.md`\r\n",
        ),
        ("docs/rules.md", "Imported rule. @../AGENTS.md @gone.md"),
        ("docs/code.md", "Not imported."),
        ("web/CLAUDE.md", "Web rule."),
    ]);
    world.commit_all();
    world.project.push("web");
    let (prompt, warnings) = prompt_and_warnings(&world);
    let places =
        ["Top rule", "Imported rule", "Web rule"].map(|rule| prompt.find(rule).expect(rule));
    assert!(places.is_sorted());
    assert_eq!(prompt.matches("Top rule").count(), 1);
    assert_lacks(prompt, "Not imported");
    assert_has(warnings, "gone.md are left out");
}

#[test]
fn a_link_out_of_the_project_is_followed_only_to_instructions() {
    let world = World::with(&[
        ("../home/dotfiles/AGENTS.md", "Shared rule."),
        ("../home/diary", "Dear diary"),
    ]);
    world.shell("ln -s ~/dotfiles/AGENTS.md .");
    assert_has(prompt_and_warnings(&world).0, "Shared rule");

    world.shell("ln -sf ~/diary AGENTS.md");
    let (prompt, warnings) = prompt_and_warnings(&world);
    assert_lacks(prompt, "Dear diary");
    assert_has(warnings, "AGENTS.md are left out");
}

#[test]
fn skills_are_found_in_the_usual_folders_however_their_head_is_typed() {
    let skill = |head: &str| format!("---\n{head}\n---\nSteps.\n");
    let world = World::with(&[
        (".claude/skills/a/SKILL.md", &skill("name: deploy\ndescription: Use when: shipping")),
        (
            ".agents/skills/b/SKILL.md",
            &skill("name:\u{a0}review\r\ndescription:\u{a0}Reads a diff"),
        ),
        ("../home/.claude/skills/notes/SKILL.md", "Takes notes.\n"),
    ]);
    world.shell("mkdir .claude/skills/broken; ln -s nowhere .claude/skills/broken/SKILL.md");
    let (prompt, warnings) = prompt_and_warnings(&world);
    for part in ["deploy", "Use when: shipping", "review", "Reads a diff", "Takes notes"] {
        assert_has(&prompt, part);
    }
    assert_has(warnings, "broken/SKILL.md");
    assert_eq!(
        world.call([read("~/.claude/skills/notes/SKILL.md")])[0]["content"],
        "Takes notes.\n"
    );
    assert_lacks(
        prompt_and_warnings(&world.configured("agents: {main: {skills: []}}")).0,
        "deploy",
    );
}

#[test]
fn many_imports_do_not_crowd_out_the_projects_own_instructions() {
    let mut world = World::with(&[("web/AGENTS.md", "Web rule.")]);
    world.shell("for n in $(seq 101); do echo rule >$n.md; echo @$n.md >>AGENTS.md; done");
    world.commit_all();
    world.project.push("web");
    let (prompt, warnings) = prompt_and_warnings(&world);
    assert_has(prompt, "Web rule");
    assert_has(warnings, "101.md and the imports after it are left out");
}
