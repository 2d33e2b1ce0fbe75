use probatum_core::{MASK, Secrets, is_secret_name};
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
    fn a_stream_is_masked_the_same_wherever_it_is_cut(text in "(abababab|ababababab-c|ab|a|-|c){0,12}", size in 1..16_usize) {
        let secrets = Secrets::from(vec!["abababab".to_owned(), "ababababab-c".to_owned()]);
        let mut stream = secrets.stream();
        let mut shown: Vec<u8> = text.as_bytes().chunks(size).flat_map(|piece| stream.push(piece)).collect();
        shown.extend(stream.finish());
        prop_assert_eq!(String::from_utf8(shown).unwrap(), secrets.mask(&text));
    }
}
