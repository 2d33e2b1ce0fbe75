use probatum_core::{MASK, Secrets, is_secret_file, is_secret_name, without_logins};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn names_are_judged_by_their_words() {
    for name in [
        "OPENAI_API_KEY",
        "GITHUB_TOKEN",
        "PGPASSWORD",
        "MYSQL_PWD",
        "aws_secret_access_key",
        "npm_config__authToken",
    ] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in
        ["PWD", "PATH", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYBOARD", "GIT_CONFIG_KEY_0"]
    {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn credentials_in_a_command_are_masked_by_their_shape() {
    for command in [
        "git clone https://me:@@@host/repo",
        "curl 'https://host/x?page=2&access_token=@@&n=1'",
        "curl https://host/x?sig=@@",
        "curl -H 'Authorization: Bearer @@' host",
        "curl -H \"X-Api-Key: @@\" host",
        "curl -s -u me:@@ host",
        "curl -d '{\"user\": \"me\", \"password\": \"@@\"}' host",
        "DB_PASSWORD=@@ make test",
        "export TOKEN='@@ and more'; make",
        "docker run --env=API_KEY=@@ image",
        "tool --verbose --password @@ --next",
        "tool --token=@@",
        "mysql -u root -p@@ shop",
        "echo ghp_@@abcdefghijklmnop",
    ] {
        let sanitised =
            Secrets::default().sanitise(&command.replacen("@@", "hunter22", 1)).to_string();
        assert!(!sanitised.contains("hunter22") && sanitised.contains(MASK), "{sanitised}");
    }
}

#[test]
fn ordinary_commands_stay_as_they_are() {
    for command in [
        "grep 'let token = lexer.next();' src/lexer.rs",
        "RUST_LOG=debug cargo test --features=auth -- --test-threads 1",
        "curl 'https://host/search?q=token&page=2'",
        "pytest -k test_password_reset tests/test_auth.py",
        "git commit -m 'Check that token==expected'",
    ] {
        assert_eq!(Secrets::default().sanitise(command).as_str(), command);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_stream_is_masked_the_same_wherever_it_is_cut(
        pieces in proptest::collection::vec(proptest::sample::select(&PIECES[..]), 0..14),
        size in 1..16_usize,
    ) {
        let (secrets, text) = (Secrets::default(), pieces.concat());
        secrets.learn_file(".env".as_ref(), "A_KEY=ab1ab1ab1\nB_KEY=ab1ab1ab1ab-c\nDB_PASSWORD=postgres\n");
        let mut stream = secrets.stream();
        let mut shown: Vec<u8> = text.as_bytes().chunks(size).flat_map(|piece| stream.push(piece)).collect();
        shown.extend(stream.finish());
        prop_assert_eq!(String::from_utf8(shown).unwrap(), secrets.mask(&text));
        prop_assert_eq!(secrets.mask(&text).lines().count(), text.lines().count());
        prop_assert_eq!(secrets.unmask(secrets.mask(&text).as_bytes(), text.as_bytes()).unwrap(), text.as_bytes());
    }
}

const PIECES: [&str; 18] = [
    "ab1",
    "ab1ab1ab1",
    "ab-c",
    " ",
    "\n",
    "\n",
    "DB_PASSWORD=",
    "postgres",
    "ql",
    "x://",
    "me:",
    "@",
    "ghp_",
    "?password=",
    "-----BEGIN PRIVATE KEY-----\n",
    "-----END PRIVATE KEY-----",
    "q7Zw9Xk2Lm4Vb8Nc1Rt5",
    "q7Zw9Xk2Lm4Vb8Nc1Rt5q7Zw9Xk2Lm4Vb8Nc1Rt5\n",
];

#[test]
fn a_prompt_is_not_held_back() {
    for prompt in [">>> ", "Password:", "Working...", "tests"] {
        assert_eq!(Secrets::default().stream().push(prompt.as_bytes()), prompt.as_bytes());
    }
}

#[test]
fn a_shape_is_masked_and_a_placeholder_is_not() {
    let random = "q7Zw9Xk2Lm4Vb8Nc1Rt5q7Zw9Xk2Lm4Vb8Nc1Rt5";
    for text in [
        "redis://:§@host",
        "https://§@host/repo",
        "Server=db;Password=§;",
        "https://host/x?a=1&access_token=§&b=2",
        "\"key\": \"-----BEGIN PRIVATE KEY-----\\n§\\n§\\n-----END PRIVATE KEY-----\\n\"",
        "a:1:-----BEGIN RSA PRIVATE KEY-----\na:2:Proc-Type: 4,ENCRYPTED\na:3:\na:4:§\na:5:-----END",
        "> Authorization: Bearer §",
        "'sk-§', xoxb-§",
    ] {
        assert_eq!(Secrets::default().mask(&text.replace('§', random)), text.replace('§', MASK));
    }
    for text in [
        "ssh://git@host:22/repo https://host:8080/@scope/name",
        "x://$USER:${PASSWORD}@h x://%s:%s@h x://{0}:{1}@h x://me:<token>@h x://me:***@h",
        "url + '?password=' + password + '&key=sort_by_the_date_of_creation'",
        "npm_package_dependencies_typescript sk-learn-pipeline-for-tabular-data-v2 risk-0123456789abcdefghijklmn",
        "re.compile(r'://([^:]+):([^@]+)@') f();password=getpass() ?reset_password=yes9 ?password=true",
        "SECRET_KEY=get_key2x9Zq() API_TOKEN=${API_TOKEN} SORT_KEY=created_at",
        "Basic authentication_is_not_supported_here",
    ] {
        assert_eq!(Secrets::default().mask(text), text);
    }
}

#[test]
fn files_are_judged_by_their_names() {
    for name in
        [".env", "a/.env.local", "prod.env", ".ENV", "secrets.yaml", "tls.key", "credentials"]
    {
        assert!(is_secret_file(name.as_ref()), "{name}");
    }
    for name in
        [".env.example", "env.py", ".env.d.ts", "secrets.rs", "secrets.sample.yml", "id_rsa.pub"]
    {
        assert!(!is_secret_file(name.as_ref()), "{name}");
    }
}

#[test]
fn what_only_looks_like_a_secrets_file_masks_nothing_elsewhere() {
    let secrets = Secrets::default();
    for (path, text) in [
        ("locales/en/secrets.json", r#"{"token": "Access token"}"#),
        (".github/workflows/secret-scan.yml", "key: cargo-cache"),
        ("gradle.properties", "args=-XX:+HeapDumpOnOutOfMemoryError\nsonar.projectKey=my-service"),
        (
            "terraform.tfstate",
            r#"{"subnet": "subnet-0a1b2c3d4e5f67890", "key": "kubernetes.io/cluster"}"#,
        ),
        (".env", "LLM=anthropic.claude-3-5-sonnet-20241022-v2:0\nBUCKET=shop-uploads-20240101"),
    ] {
        secrets.learn_file(path.as_ref(), text);
    }
    let code = "Access token, cargo-cache, +HeapDumpOnOutOfMemoryError, my-service, subnet-0a1b2c3d4e5f67890, \
                kubernetes.io/cluster, anthropic.claude-3-5-sonnet-20241022-v2:0, shop-uploads-20240101";
    assert_eq!(secrets.mask(code), code);
}

#[test]
fn settings_keep_all_but_their_logins() {
    for (settings, expected) in [
        (
            "index-url = https://me:p/w@host/simple\r\ntimeout = 9\r\n",
            "index-url = https://host/simple\r\ntimeout = 9\r\n",
        ),
        (
            "token = \"abc\"\ncredential-provider = \"cargo:token\"\n",
            "token = \"\"\ncredential-provider = \"cargo:token\"\n",
        ),
        (
            "<password>abc</password><password>${env.PASSWORD}</password>",
            "<password></password><password>${env.PASSWORD}</password>",
        ),
        ("[url \"ssh://git@host/\"]\n", "[url \"ssh://git@host/\"]\n"),
    ] {
        assert_eq!(without_logins(settings), expected);
    }
}
