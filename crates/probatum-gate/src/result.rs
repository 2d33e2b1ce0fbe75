//! How a call ended, as its caller and the ledger get it.

use probatum_core::{CallId, ErrorKind, MASK, RunId, Sanitised, Secrets};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// In JSON it is one object: `ok`, the failure's fields, the tool's, and then the rest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Map<String, Value>", into = "Map<String, Value>")]
pub struct CallResult {
    pub failure: Option<CallFailure>,
    fields: Map<String, Value>,
    /// What was planted in git since the caller was last told.
    pub(crate) security_findings: Vec<Sanitised>,
    /// What the caller should do next.
    pub advice: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallFailure {
    #[serde(rename = "error_kind")]
    pub kind: ErrorKind,
    pub message: String,
    pub state_changed: bool,
}

/// The fields of a result that waits for a person's word on a call.
#[derive(Serialize, Deserialize)]
pub struct AwaitedCallFields {
    pub session_id: Option<RunId>,
    pub call_id: CallId,
}

impl CallResult {
    pub fn of(fields: impl Serialize) -> Self {
        Self::default().with(fields)
    }

    pub fn failed(kind: ErrorKind, message: impl ToString) -> Self {
        let failure = CallFailure { kind, message: message.to_string(), state_changed: false };
        Self { failure: Some(failure), ..Self::default() }
    }

    /// Adds the fields of a struct, in place of any with their names. One that is `None` is left out.
    #[must_use]
    pub fn with(mut self, fields: impl Serialize) -> Self {
        self.fields.extend(object_of(fields).into_iter().filter(|(_, value)| !value.is_null()));
        self
    }

    /// Reads the fields as `T`. `None` if they do not fit.
    pub fn fields<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.fields).ok()
    }

    pub fn error_kind(&self) -> Option<ErrorKind> {
        self.failure.as_ref().map(|failure| failure.kind)
    }

    pub(crate) fn mask(&mut self, secrets: &Secrets) {
        let message = self.failure.iter_mut().map(|failure| &mut failure.message);
        message.chain(&mut self.advice).for_each(|text| *text = secrets.mask(text).into_owned());
        mask_fields(&mut self.fields, secrets);
    }
}

impl From<CallResult> for Map<String, Value> {
    fn from(CallResult { failure, fields, security_findings, advice }: CallResult) -> Self {
        let mut all = Self::from_iter([("ok".to_owned(), failure.is_none().into())]);
        all.extend(object_of(failure).into_iter().chain(fields));
        let findings = (!security_findings.is_empty()).then(|| json!(security_findings));
        all.extend(findings.map(|findings| ("security_findings".to_owned(), findings)));
        all.extend(advice.map(|advice| ("advice".to_owned(), advice.into())));
        all
    }
}

impl From<Map<String, Value>> for CallResult {
    fn from(mut fields: Map<String, Value>) -> Self {
        let mut take = |name: &str| fields.shift_remove(name).unwrap_or_default();
        // A newer runner may name a kind that this build does not know.
        let failure = (take("ok") != true).then(|| CallFailure {
            kind: ErrorKind::deserialize(take("error_kind")).unwrap_or(ErrorKind::RemoteFailed),
            message: String::deserialize(take("message")).unwrap_or_default(),
            state_changed: take("state_changed") == true,
        });
        let security_findings = Vec::deserialize(take("security_findings")).unwrap_or_default();
        let advice = String::deserialize(take("advice")).ok();
        Self { failure, fields, security_findings, advice }
    }
}

fn object_of(fields: impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(fields) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

fn mask_fields(fields: &mut Map<String, Value>, secrets: &Secrets) {
    for (name, field) in fields {
        // A password that is a common word is known only beside its name.
        let pair = field.as_str().filter(|text| text.len() < 64).map(|it| format!("{name}={it}"));
        if pair.is_some_and(|pair| secrets.mask(&pair) == format!("{name}={MASK}")) {
            *field = MASK.into();
        }
        mask(field, secrets);
    }
}

fn mask(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secrets)),
        Value::Object(fields) => mask_fields(fields, secrets),
        _ => {}
    }
}
