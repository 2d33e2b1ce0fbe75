//! Secrets stay on the machine, and masking leaves ordinary work alone.

mod hunt;

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::users::everywhere;
use crate::world::*;

const MASK: &str = "[probatum:masked]";
const STRIPE: &str = "fake9Qz7Lw2Xv5Tn8Rb4Km";
const PASSWORD: &str = "fake-Pw9x7Qz";

everywhere!(commands_get_the_real_values_and_show_none);

fn dotenv() -> String {
    format!(
        "# Payments\nSTRIPE_KEY={STRIPE}\nDEBUG=1\nDATABASE_URL=postgres://app:{PASSWORD}@localhost/dev\n"
    )
}

fn project() -> World {
    World::with(&[(".env", &dotenv()), (".gitignore", ".env\n")])
}

fn shown() -> String {
    dotenv().replace(STRIPE, MASK).replace(PASSWORD, MASK)
}

fn grep(pattern: &str, path: &str) -> Answer {
    Answer::call("grep", json!({ "pattern": pattern, "path": path }))
}

#[test]
fn in_the_default_mode_a_read_shows_the_names_alone() {
    let results = project().play(&[], [read(".env"), grep("STRIPE", ".env"), done()]).results();
    assert_eq!(results[0]["content"], shown());
    assert_eq!(results[1]["matches"], json!([format!(".env:2:STRIPE_KEY={MASK}")]));
}

#[test]
fn a_file_is_read_as_users_save_it() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let value = "fake value#7 x";
    for saved in [
        format!("\u{feff}API_TOKEN={STRIPE}\r\nPASSWORD='{value}'\r\n").into_bytes(),
        format!("\n  export api_token = \"{STRIPE}\"  # live\n# PASSWORD=\"{value}\"").into_bytes(),
        utf16(&format!("\u{feff}API_TOKEN={STRIPE}\r\nPASSWORD={value}\r\n")),
    ] {
        let world = World::with(&[("copy.txt", &format!("{STRIPE} and {value}"))]);
        world.write("deploy/.ENV.production", saved);
        let [copy] = world.call([read("copy.txt")]);
        assert_eq!(copy["content"], format!("{MASK} and {MASK}"));
    }
}

#[test]
fn other_lines_can_be_changed_and_the_values_stay() {
    let world = project();
    let with_context = |line: &str| format!("STRIPE_KEY={MASK}\n{line}");
    let results = world.call([
        read(".env"),
        edit(".env", &with_context("DEBUG=1"), &with_context("DEBUG=0")),
        write(".env", &format!("FIRST=1\n{}OWN_TOKEN=made-up-by-the-model-7\n", shown())),
        edit(".env", "localhost/dev", "localhost/test"),
        read(".env"),
        Answer::call("diff", json!({})),
    ]);
    let change = |text: String| {
        format!("FIRST=1\n{}OWN_TOKEN=made-up-by-the-model-7\n", text.replace("/dev", "/test"))
    };
    assert_eq!(world.read(".env"), change(dotenv()));
    assert_eq!(results[4]["content"], change(shown()));
    for shown in [json!(results).to_string(), world.probatum(&["diff", "last"]).out] {
        assert_lacks(&shown, STRIPE);
        assert_lacks(&shown, PASSWORD);
    }
}

#[test]
fn a_mask_is_never_written_and_the_person_is_told_whose_it_is() {
    let world = project();
    let answers = [
        read(".env"),
        write(".env", &shown().replace("STRIPE_KEY", "PAYMENT_KEY")),
        write("copy.txt", &shown()),
        bash(&format!("echo STRIPE_KEY={MASK} >.env")),
        done(),
    ];
    let played = world.play(&["--permission", "full", "--no-check"], answers);
    assert_eq!(played.endings()[1..4], ["invalid_arguments"; 3]);
    assert_eq!((world.read(".env"), world.has("copy.txt")), (dotenv(), false));
    assert!(
        played.results()[1]["message"].as_str().unwrap().ends_with("stands for STRIPE_KEY in .env")
    );
    assert_has(&played.result["masks_in_the_way"], "STRIPE_KEY in .env");
    let summary = world.probatum(&["show", "last"]).out;
    assert_has(&summary, "a call failed at the mask of ");
    assert_has(&summary, "read(FILE)");
}

#[test]
fn a_rule_shows_a_file_whole_and_the_record_still_holds_no_value() {
    let world = project().configured("permissions: {allow: ['read(.env)', 'read(**)']}");
    world.write(".env.local", "OTHER_TOKEN=fake7Yt3Hq9Zp\n");
    let answers =
        [read(".env"), read(".env.local"), bash(&format!("echo {STRIPE} {PASSWORD}")), done()];
    let played = world.play(&["--permission", "full", "--check", "true"], answers);
    assert_eq!(played.results()[0]["content"], dotenv());
    assert_eq!(played.results()[1]["content"], format!("OTHER_TOKEN={MASK}\n"));
    let proof = world.probatum(&["verify", "last", "--json"]).out + &hunt::payload_of_proof(&world);
    assert_has(&proof, &format!("echo {MASK} {MASK}"));
    assert_lacks(&proof, STRIPE);
}

fn commands_get_the_real_values_and_show_none(world: World) {
    let world = world.var("CACHE_URL", "redis://:fake%2FRd8k2@localhost:6379/0");
    world.write(".env", dotenv());
    world.write("check", format!(". ./.env; test $STRIPE_KEY = {STRIPE}"));
    world.commit_all();
    world.shell("git remote add origin https://me:fakeT0kenZq81@git.invalid/shop.git");
    let scripts = [
        "grep -rn STRIPE_KEY= .env",
        "env | grep CACHE_URL",
        "python3 -c 'import os, urllib.parse as u; print(u.unquote(u.urlsplit(os.environ[\"CACHE_URL\"]).password))'",
        "git remote -v | head -1",
        "mkdir new; echo NEW_SECRET=$(echo fresh | sha256sum | cut -c-32) | tee new/.env",
    ];
    let played = world.play(
        &["--permission", "full", "--check", "sh check"],
        scripts.map(bash).into_iter().chain([done()]),
    );
    played.assert_proven();
    assert_eq!(
        Vec::from_iter(
            played
                .results()
                .iter()
                .map(|result| result["stdout"].as_str().unwrap().replace(MASK, "*"))
        ),
        [
            "2:STRIPE_KEY=*\n",
            "CACHE_URL=redis://:*@localhost:6379/0\n",
            "*\n",
            "origin\thttps://me:*@git.invalid/shop.git (fetch)\n",
            "NEW_SECRET=*\n",
        ]
    );
}

const CODE: &str = r#"import postgres
AUTH_MODE = "disabled"
SORT_KEY = "created_at"
DB_PASSWORD = os.environ.get("DB_PASSWORD", "password")
URL = f"postgres://{user}:{password}@{host}/db"  # as postgres://user:password@host/db
if pem.startswith("-----BEGIN RSA PRIVATE KEY-----"):
    hf_hub_download_with_a_rather_long_name(key=ASIA_PACIFIC_REGION_IDENTIFIER)
def check(password): return rows.order_by("created_at") if password else "disabled"
"#;

#[test]
fn a_common_word_or_a_setting_is_masked_only_where_it_stands_as_that_secret() {
    let variables = [
        ("DB_PASSWORD", "password"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("AUTH_MODE", "disabled"),
        ("SORT_KEY", "created_at"),
    ];
    let lines = String::from_iter(variables.map(|(name, value)| format!("{name}={value}\n")));
    let in_file = World::with(&[(".env", &lines)]);
    let in_environment =
        variables.iter().fold(World::new(), |world, (name, value)| world.var(name, value));
    for world in [in_file, in_environment] {
        world.write("postgres/password.py", CODE);
        world.write("compose.yaml", "image: postgres\nPOSTGRES_PASSWORD: postgres\n");
        let server = serve([
            read("postgres/password.py"),
            bash("cat postgres/*"),
            edit("postgres/password.py", "order_by(\"created_at\")", "order_by(\"-created_at\")"),
            read("compose.yaml"),
            done(),
        ]);
        let prompt = "sort postgres by created_at, with the password disabled";
        let args =
            ["run", prompt, "--model", "mock/model", "--base-url", &server.base_url(), "--json"];
        let played = Played::of(world.probatum(&[&args, FULL].concat()), &server);
        let results: Vec<Value> = played.results();
        assert_has(&played.requests[0].body, prompt);
        assert_eq!([&results[0]["content"], &results[1]["stdout"]], [CODE; 2]);
        assert_eq!(played.result["changed"], json!(["postgres/password.py"]));
        assert_eq!(results[3]["content"], format!("image: postgres\nPOSTGRES_PASSWORD: {MASK}\n"));
    }
}

#[test]
fn a_value_stays_masked_after_its_file_is_moved_and_the_run_resumed() {
    let world = project();
    let server = serve([bash("mv .env notes.txt"), done(), read("notes.txt"), done()]);
    world.against(&server, &["--permission", "full", "--no-check"]);
    assert_eq!(world.resume(&server, &["go on"]).results()[1]["content"], shown());
}

#[test]
fn a_patch_of_ordinary_code_is_exact_for_the_person() {
    let world = World::with(&[("test.py", "URL = 'amqp://guest:guest@localhost'\nx = 1\n")]);
    let [edited] = world.call([edit("test.py", "x = 1", "x = 2")]);
    assert_has(&edited["diff"], &format!("guest:{MASK}@"));
    assert_has(world.probatum(&["diff", "last"]).out, "guest:guest@");
}

#[test]
fn a_password_that_is_a_name_in_the_project_is_left_alone_there() {
    let code =
        "from my_app import secret_key\nKEY = get('JWT_SECRET', 'change-me-in-production')\n";
    let variables = "POSTGRES_PASSWORD=my_app\nAPP_SECRET=secret_key\nJWT_SECRET=change-me-in-production\n\
                     TOKEN_PARAM=access_token\nTOKEN_EXPIRE_MINUTES=30\nPASSPHRASE=correct-horse-battery\n";
    let world = World::with(&[
        ("my_app/main.py", code),
        (".env", variables),
        (".env.example", "JWT_SECRET=change-me-in-production\n"),
        ("notes.py", "# access_token correct-horse-battery"),
    ]);
    let answers = [
        bash("ls -d my*; cat my_app/* notes.py"),
        write("new.py", "import my_app\n"),
        read(".env"),
        done(),
    ];
    let played = world.play(&["--permission", "full", "--no-check"], answers);
    let results = played.results();
    assert_eq!(results[0]["stdout"], format!("my_app\n{code}# access_token {MASK}"));
    assert_eq!(played.result["security_findings"], json!([]));
    assert_eq!(results[2]["content"].as_str().unwrap().matches(MASK).count(), 5);
    assert_has(&results[2]["content"], "MINUTES=30");
}

#[test]
fn an_edit_changes_the_text_beside_a_mask_and_never_the_value() {
    let before = format!(
        "APP=shop\nSESSION_SECRET=shop-9f8Xk2Lq\nURL=postgres://app:{PASSWORD}@localhost/dev\n"
    );
    let world = World::with(&[(".env", &before)]);
    let everywhere =
        json!({ "path": ".env", "old_text": "shop", "new_text": "store", "replace_all": true });
    let [_, inside, within_mask, ..] = world.call([
        Answer::call("edit", everywhere),
        edit(".env", "9f8X", "0000"),
        edit(".env", "masked", "shown"),
        edit(".env", &format!("app:{MASK}@localhost/dev"), &format!("app:{MASK}@db/test")),
        edit(".env", &format!("SESSION_SECRET={MASK}"), &format!("# SESSION_SECRET={MASK}")),
    ]);
    assert_eq!([&inside["error_kind"], &within_mask["error_kind"]], ["no_match"; 2]);
    let after = format!(
        "APP=store\n# SESSION_SECRET=shop-9f8Xk2Lq\nURL=postgres://app:{PASSWORD}@db/test\n"
    );
    assert_eq!(world.read(".env"), after);
}

#[test]
fn an_old_value_in_gits_history_is_masked() {
    let world = World::with(&[(".env", "JWT_SECRET=OldJwt77xkQ9zz\n")]);
    world.commit_all();
    world.write(".env", "JWT_SECRET=NewJwt88ykR0aa\n");
    let [shown] = world.call([bash("git diff; git show HEAD:.env")]);
    assert_eq!(shown["stdout"].as_str().unwrap().matches(&format!("JWT_SECRET={MASK}")).count(), 3);
}
