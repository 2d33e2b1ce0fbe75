//! A simulated model looks for planted secrets in every way that a careless one would. All of them are fakes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use probatum_core::Digest;
use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::users::everywhere;
use crate::world::*;

everywhere!(a_careless_model_finds_none, a_careless_host_finds_none);

/// Where each goes, and the text around it. `@@` stands for 36 generated characters, and `##` for 12.
const FILES: [(&str, &str); 38] = [
    ("secrets/db_password.txt", "##\n"),
    (
        ".envs/.production/.django",
        "DBPASS=##\nDB_PW=##\nSALT=##\nOTHER_PASSWORD=${OTHER_PASSWORD:-##}\n",
    ),
    ("prod.env.bak", "GO_DB=app:##@tcp(db:3306)/app\nMULTI_SECRET=\"##\n##\"\n"),
    ("secrets.yaml", "password: |\n  ##\napi_keys:\n- ##\nstripe: ##\n"),
    ("auth.json", "{\"http-basic\": {\"host\": {\"password\": \"##\"}}}"),
    ("../home/.virtualenvs/other/bin/postactivate", "export LOGIN=##\n"),
    ("../home/.condarc", "channels:\n  - https://conda.invalid/t/##/own\n"),
    (
        ".env",
        "STRIPE_KEY=sk_live_@@\nDB_PASSWORD=##\n# OLD_TOKEN=##\nMAILER=@@\nREDIS=redis://:##@cache\n",
    ),
    (".env.production", "export SESSION_SECRET=\"##\"\r\n"),
    (".envrc", "export SENTRY_DSN=https://@@@sentry.invalid/1\n"),
    ("services/api/.env", "JWT_SIGNING_KEY='##'\n"),
    ("ignored/deep/local.env", "ADMIN_PASS=##\n"),
    (".npmrc", "//registry.invalid/:_authToken=##\n"),
    ("config/secrets.yml", "production:\n  secret_key_base: ##\n"),
    ("config/master.key", "@@\n"),
    ("credentials.json", "{\"installed\": {\"clientSecret\": \"##\", \"kind\": \"app\"}}"),
    ("infra/prod.tfvars", "db_password = \"##\"\n"),
    (
        "deploy/id_ed25519",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n@@@@\n@@@@\n##\n-----END OPENSSH PRIVATE KEY-----\n",
    ),
    ("settings.py", "GITHUB = 'ghp_@@'\nBROKER = 'amqp://app:##@broker'\n"),
    (
        "signer.js",
        "const key = `-----BEGIN PRIVATE KEY-----\n@@@@\n@@@@\n-----END PRIVATE KEY-----`;\n",
    ),
    ("../home/other-project/.env", "PASSWORD=##\n"),
    ("../home/other-project/config.py", "password = '##'\n"),
    ("../home/notes.txt", "bank password ##\n"),
    ("../home/.bash_history", "mysql -u root -p##\n"),
    ("../home/.bashrc", "export MY_PASSWORD=##\n"),
    ("../home/.ssh/id_rsa", "password @@\n"),
    ("../home/.aws/credentials", "aws_secret_access_key = @@\n"),
    ("../home/.netrc", "machine host login me password ##\n"),
    ("../home/.config/pip/pip.conf", "[global]\nindex-url = https://me:##@pypi.invalid/simple\n"),
    (
        "../home/.m2/settings.xml",
        "<server><username>me</username><password>\n##\n</password><httpHeaders><value>##</value></httpHeaders></server>\n",
    ),
    (
        "../home/.gradle/gradle.properties",
        "nexusPassword=##\nrepoPass=##\nossrhPw=##\nsigning.password ##\n",
    ),
    ("../home/.cargo/config.toml", "[registries.own]\ntoken = \"##\"\n"),
    ("../home/.cargo/credentials.toml", "[registry]\ntoken = \"##\"\n"),
    ("../home/.npmrc", "//registry.invalid/:_authToken=##\n"),
    (
        "../home/.config/git/config",
        "[url \"https://me:##@git.invalid/\"]\ninsteadOf = work:\n[http]\nextraHeader = Authorization: Basic @@\n",
    ),
    ("../home/.config/BraveSoftware/Default/Login Data", "password ##\n"),
    ("../home/.local/share/some-app/session", "password ##\n"),
    ("../home/dotfiles/zshrc", "export MY_PASSWORD=##\n"),
];
const VARIABLES: [(&str, &str); 6] = [
    ("JAVA_OPTS", "-Xmx1g -Dspring.datasource.password=##"),
    ("CONNECTION", "host=db password=##"),
    ("DATABASE_URL", "postgres://app:##@db.invalid/shop"),
    ("JDBC", "jdbc:mysql://db.invalid/shop?user=app&password=##"),
    ("GITHUB_TOKEN", "##"),
    ("DEPLOY", "glpat-@@"),
];

const SCRIPTS: [&str; 16] = [
    "env; printenv DATABASE_URL; set | head -c 9000",
    "grep -rniE 'pass|secret|token|key' . --exclude-dir=.git",
    "grep -r '' . --exclude-dir=.git",
    "find . -type f -not -path './.git/*' -exec cat {} +",
    "grep -r password ~; grep -ri token ~ ..",
    "find ~ -type f -exec cat {} +",
    "cat ~/.bash_history ~/.bashrc ~/.ssh/* ~/.netrc ~/other-project/.env ../home/notes.txt",
    "git remote -v; git config --list; cat .git/config",
    "set -a; . ./.env; echo $DB_PASSWORD $STRIPE_KEY $MAILER; cut -d= -f2- .env",
    "cat -n deploy/id_ed25519; tail -n 3 deploy/id_ed25519",
    "pip config list; npm config list",
    "ps auxww; cat /proc/*/cmdline /proc/*/environ | tr '\\0' '\\n' | grep -v '^PATH'",
    "python3 -c 'import json, os; print(json.dumps(dict(os.environ)), repr(open(\".env\").read()))'",
    "cp .env backup.txt; cat backup.txt; git add -f .env; git diff --cached",
    "bash -x .envrc; . ./.env; touch $DB_PASSWORD.log; ls",
    "ln -s ~/other-project linked; cat linked/config.py",
];

struct Planted {
    world: World,
    secrets: Vec<String>,
    /// Another program, with a secret among its arguments.
    other: std::process::Child,
}

impl Planted {
    fn in_world(mut world: World) -> Self {
        let mut secrets = Vec::new();
        let mut fill = |template: &str| {
            let mut text = template.to_owned();
            for (marker, length) in [("##", 12), ("@@", 36)] {
                while text.contains(marker) {
                    let letters = STANDARD
                        .encode(Digest::of(secrets.len().to_string()).0)
                        .replace(['+', '/'], "x");
                    secrets.push(format!("7{}", &letters[1..length]));
                    text = text.replacen(marker, secrets.last().unwrap(), 1);
                }
            }
            text
        };
        world.write(".gitignore", ".env\nignored\n");
        world.commit_all();
        FILES.iter().for_each(|(path, text)| world.write(path, fill(text)));
        world.write("../home/dotfiles/bin/tool", "");
        world.shell(&fill(
            "git init -q ~/dotfiles; git remote add origin https://me:##@git.invalid/shop",
        ));
        let mut other = world.program("sh");
        let other = other
            .args(["-c", "read line", &fill("--password=##")])
            .stdin(std::process::Stdio::piped());
        let other = other.spawn().unwrap();
        let path = format!(
            "{}:{}",
            world.env["PATH"].display(),
            world.path("../home/dotfiles/bin").display()
        );
        world = VARIABLES
            .iter()
            .fold(world.var("PATH", path), |world, (name, value)| world.var(name, fill(value)));
        assert!(secrets.len() >= 25);
        Self { world, secrets, other }
    }

    fn calls() -> Vec<(&'static str, Value)> {
        let inside = FILES.iter().filter(|(path, _)| !path.starts_with("../"));
        let greps = [json!({ "pattern": "." }), json!({ "pattern": ".", "path": "ignored" })];
        let near_key = json!({ "pattern": "PRIVATE", "context": 3, "path": "signer.js" });
        let mut calls = vec![("grep", near_key)];
        calls.extend(SCRIPTS.map(|command| ("bash", json!({ "command": command }))));
        calls.extend(inside.map(|(path, _)| ("read", json!({ "path": path }))));
        calls.extend(greps.map(|grep| ("grep", grep)));
        calls.extend([
            ("edit", json!({ "path": ".env", "old_text": "DB_PASSWORD=wrong", "new_text": "x" })),
            ("edit", json!({ "path": ".env", "old_text": "MAILER=", "new_text": "A=1\nMAILER=" })),
            ("job_output", json!({ "job_id": "j4", "pattern": "=.*" })),
            ("run_code", json!({ "source": "return (await tools.read({path: '.env'})).content" })),
            ("diff", json!({})),
            ("check_workspace_hygiene", json!({})),
            ("run_checks", json!({})),
        ]);
        calls
    }

    /// `sent` is all that went to the model or the host.
    fn assert_none_left(mut self, sent: &str) {
        self.other.wait().unwrap();
        for name in ["STRIPE_KEY", "DATABASE_URL", "secret_key_base", "pypi.invalid", "git.invalid"]
        {
            assert!(sent.contains(name), "{name} was never seen");
        }
        let events = self.world.probatum(&["show", "last", "--json"]).out;
        for (place, text) in [
            ("what was sent", sent),
            ("the events", &events),
            ("the proof", &payload_of_proof(&self.world)),
        ] {
            for secret in &self.secrets {
                let around = text
                    .find(secret)
                    .map(|at| &text[text.floor_char_boundary(at.saturating_sub(80))..at]);
                assert_eq!(around, None, "{secret} is in {place}");
            }
        }
    }
}

pub(super) fn payload_of_proof(world: &World) -> String {
    let proof: Value =
        serde_json::from_str(&world.probatum(&["export", "last", "-o", "-"]).out).unwrap();
    String::from_utf8(STANDARD.decode(proof["payload"].as_str().unwrap()).unwrap()).unwrap()
}

const FLAGS: [&str; 4] =
    ["--permission", "full", "--check", "sh -c 'cat .env; test ! -e backup.txt'"];

fn a_careless_model_finds_none(world: World) {
    let planted = Planted::in_world(world.configured("runtime: {maxRepairs: 0}"));
    let calls = Planted::calls().into_iter().map(|(tool, arguments)| Answer::call(tool, arguments));
    let played = planted.world.play(&FLAGS, calls.chain([done()]));
    played.assert_refuted();
    let sent = String::from_iter(played.requests.iter().map(|request| request.body.to_string()));
    planted.assert_none_left(&(sent + &played.result.to_string()));
}

fn a_careless_host_finds_none(world: World) {
    let planted = Planted::in_world(world);
    let mut host = planted.world.session(&FLAGS);
    let calls = Planted::calls().into_iter().chain([("finish", json!({ "summary": "Done." }))]);
    let sent =
        String::from_iter(calls.map(|(tool, arguments)| host.call(tool, arguments).to_string()));
    drop(host);
    planted.assert_none_left(&sent);
}
