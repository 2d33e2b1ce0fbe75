//! The key, the token and the headers that go with each request.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use probatum_core::{Cancel, MASK, ProviderSettings};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::SetupError;
use crate::api_error::{ApiError, ApiErrorKind};
use crate::setup::Env;

const TOKEN_LIFETIME: Duration = Duration::from_mins(5);
const COMMAND_TIMEOUT: Duration = Duration::from_mins(1);
const LONGEST_OUTPUT: u64 = 64 << 10;
/// A shorter part of a secret header is taken for a plain word, such as `Bearer`.
const SHORTEST_PART: usize = 12;
/// HTTP itself needs these to be right.
const RESERVED: [&str; 5] =
    ["connection", "content-length", "content-type", "host", "transfer-encoding"];

/// It has no `Debug`, so nothing that holds it can print a key.
#[derive(Default)]
pub(crate) struct Credentials {
    headers: HeaderMap,
    secrets: Vec<String>,
    token_command: Option<Vec<String>>,
    /// What that last printed, and when.
    token: Mutex<Option<(String, Instant)>>,
}

impl Credentials {
    /// The config's headers and its token command. `needs_secrets` is false where another machine will send them.
    pub(crate) fn of(
        settings: &ProviderSettings,
        env: Env<'_>,
        needs_secrets: bool,
    ) -> Result<Self, SetupError> {
        let mut all = Self { token_command: settings.token_command.clone(), ..Self::default() };
        settings.headers.iter().try_for_each(|(name, value)| all.insert(name, value))?;
        for (name, variable) in settings.headers_env.iter().filter(|_| needs_secrets) {
            let provider = settings.id.clone();
            let value = env(variable)
                .ok_or_else(|| SetupError::MissingKey { provider, variable: variable.clone() })?;
            all.insert(name, &value)?;
            all.secrets.extend(parts_of_header(&value).map(str::to_owned));
        }
        Ok(all)
    }

    /// Adds the key in `variable`, unless the config has a header of that name.
    pub(crate) fn add_key(
        &mut self,
        header: &str,
        variable: &str,
        key: String,
    ) -> Result<(), SetupError> {
        if !is_one_word(&key) {
            return Err(SetupError::MalformedKey { variable: variable.into() });
        }
        self.add_usual(
            header,
            &if header == AUTHORIZATION { format!("Bearer {key}") } else { key.clone() },
        )?;
        self.secrets.push(key);
        Ok(())
    }

    pub(crate) fn add_usual(&mut self, name: &str, value: &str) -> Result<(), SetupError> {
        if self.headers.contains_key(name) { Ok(()) } else { self.insert(name, value) }
    }

    fn insert(&mut self, name: &str, value: &str) -> Result<(), SetupError> {
        let bad = |problem| SetupError::BadHeader { name: name.into(), problem };
        let header = HeaderName::try_from(name).map_err(|_| bad("that is no header's name"))?;
        if RESERVED.contains(&header.as_str()) {
            return Err(bad("each request sets it for itself"));
        }
        let value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii());
        self.headers.insert(header, value.ok_or(bad("its value must be one line of ASCII"))?);
        Ok(())
    }

    /// This runs the token command, if the last token is old.
    pub(crate) fn headers(&self, cancel: &Cancel) -> Result<HeaderMap, ApiError> {
        let (mut headers, mut token) = (self.headers.clone(), self.token.lock());
        let Some(command) = &self.token_command else { return Ok(headers) };
        let (value, _) = match token.take().filter(|(_, at)| at.elapsed() < TOKEN_LIFETIME) {
            Some(fresh) => token.insert(fresh),
            None => token.insert((print_token(command, cancel)?, Instant::now())),
        };
        headers
            .extend(HeaderValue::try_from(format!("Bearer {value}")).map(|it| (AUTHORIZATION, it)));
        Ok(headers)
    }

    /// Returns whether there is a command that can print another token.
    pub(crate) fn forget_token(&self) -> bool {
        self.token.lock().take().is_some()
    }

    pub(crate) fn printed_token(&self) -> Option<String> {
        self.token.lock().as_ref().map(|(token, _)| token.clone())
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        let token = self.token.lock();
        let secrets = self.secrets.iter().chain(token.iter().map(|(token, _)| token));
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }
}

/// A secret header's value, and each part of it that could be repeated alone, such as a token without its scheme.
pub fn parts_of_header(value: &str) -> impl Iterator<Item = &str> {
    let parts = value.split([' ', ';', ',', '=']);
    [value].into_iter().chain(parts.filter(|it| it.len() >= SHORTEST_PART))
}

fn is_one_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic() && !matches!(c, '"' | '\''))
}

fn print_token(command: &[String], cancel: &Cancel) -> Result<String, ApiError> {
    let (program, arguments) = (command.first().map_or("", String::as_str), command.iter().skip(1));
    let failed = |why: String| ApiError::new(ApiErrorKind::NoToken, format!("`{program}` {why}"));
    // It has the user's own rights, so it must not start among files that the model can write.
    let mut child = (Command::new(program).args(arguments).current_dir("/"))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| failed(format!("cannot start: {error}")))?;
    let (stdout, stderr, (sender, printed)) =
        (child.stdout.take(), child.stderr.take(), mpsc::channel());
    let waker = sender.clone();
    let _subscription = cancel.subscribe(move || waker.send(None).unwrap_or_default());
    thread::spawn(move || {
        let complaint = thread::spawn(move || read_all(stderr));
        sender.send(Some((read_all(stdout), complaint))).ok();
    });
    let Ok(Some((token, complaint))) = printed.recv_timeout(COMMAND_TIMEOUT) else {
        child.kill().and_then(|()| child.wait()).ok();
        let interrupted =
            cancel.raised().map(|it| ApiError::new(ApiErrorKind::Interrupted(it), ""));
        return Err(interrupted.unwrap_or(failed(format!("took over {COMMAND_TIMEOUT:?}"))));
    };
    match child.wait() {
        Ok(status) if status.success() && is_one_word(token.trim()) => Ok(token.trim().to_owned()),
        Ok(status) if status.success() => Err(failed("must print the token alone".to_owned())),
        _ => Err(failed(format!("failed: {}", complaint.join().unwrap_or_default()))),
    }
}

fn read_all(stream: Option<impl Read>) -> String {
    let mut bytes = Vec::new();
    stream.map(|it| it.take(LONGEST_OUTPUT).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
