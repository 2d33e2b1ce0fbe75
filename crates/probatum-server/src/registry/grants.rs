//! Grants (runners, tokens, OAuth clients and browser sign-ins), and the secrets that identify them.

use std::time::Duration;

use probatum_core::Digest;
use probatum_mcp::ClientId;
use rusqlite::{ErrorCode, Params, Row};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Registry, RegistryError, Result, json_in, now};
use crate::Access;
use crate::secret::random;

const TIME_TO_ENROL: Duration = Duration::from_secs(15 * 60);
const LONGEST_NAME: usize = 80;
const LIVE: &str = "SELECT id, name, holder, created, expires FROM grants WHERE coalesce(expires > unixepoch(), 1)";

/// How long a grant or a secret lasts. With `None` it never expires.
type Lifetime = Option<Duration>;

pub struct Grant {
    pub id: String,
    pub name: String,
    pub holder: GrantHolder,
    /// In seconds since the Unix epoch.
    pub created: i64,
    pub expires: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum GrantHolder {
    /// `offer` is `None` until the runner has enrolled.
    Runner {
        client_id: ClientId,
        offer: Option<RunnerOffer>,
    },
    Token(Access),
    /// A host that came by OAuth, and the request that the owner consented to.
    Client {
        #[serde(flatten)]
        access: Access,
        client_id: String,
        resource: String,
        redirect_uri: String,
        code_challenge: String,
    },
    /// The owner, signed in to the console.
    Browser,
}

/// What a runner said of itself when it last connected.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunnerOffer {
    pub version: String,
    pub projects: Vec<String>,
}

/// A secret serves only as what it was issued for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SecretKind {
    Enrolment,
    Runner,
    Personal,
    Code,
    Access,
    Refresh,
    Cookie,
}

impl SecretKind {
    pub(crate) fn could_be(self, secret: &str) -> bool {
        secret.starts_with(&self.prefix())
    }

    fn prefix(self) -> String {
        format!("pbt_{}_", self.name())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Enrolment => "enrol",
            Self::Runner => "runner",
            Self::Personal => "token",
            Self::Code => "code",
            Self::Access => "access",
            Self::Refresh => "refresh",
            Self::Cookie => "cookie",
        }
    }
}

impl Grant {
    fn of(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (id, name, created, expires) = (row.get(0)?, row.get(1)?, row.get(3)?, row.get(4)?);
        Ok(Self { id, name, holder: json_in(row, 2)?, created, expires })
    }

    pub fn kind(&self) -> &'static str {
        match self.holder {
            GrantHolder::Runner { .. } => "runner",
            GrantHolder::Token(_) => "token",
            GrantHolder::Client { .. } => "client",
            GrantHolder::Browser => "browser",
        }
    }

    /// What it may do, in a few words.
    pub fn terms(&self) -> String {
        match &self.holder {
            GrantHolder::Runner { offer: Some(offer), .. } => {
                format!("offers {}", offer.projects.join(", "))
            }
            GrantHolder::Runner { offer: None, .. } => "has yet to enrol".to_owned(),
            GrantHolder::Token(access) | GrantHolder::Client { access, .. } => access.to_string(),
            GrantHolder::Browser => "uses the console".to_owned(),
        }
    }
}

impl Registry {
    /// Returns the code that one runner can enrol with, once.
    pub fn invite(&self, client_id: &ClientId) -> Result<String> {
        if client_id.is_local() {
            return refuse("`local` is the name of the server's own runner");
        }
        self.change(
            "DELETE FROM grants WHERE name = ? AND holder ->> 'kind' = 'runner' AND holder ->> 'offer' IS NULL",
            [client_id.as_str()],
        )?;
        let holder = GrantHolder::Runner { client_id: client_id.clone(), offer: None };
        match self.grant(client_id.as_str(), &holder, Some(TIME_TO_ENROL)) {
            Err(RegistryError::Database(error))
                if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) =>
            {
                refuse(format!("a runner is called {client_id} already; revoke it first"))
            }
            grant => self.issue(&grant?, SecretKind::Enrolment, Some(TIME_TO_ENROL)),
        }
    }

    /// Returns its id, and the token. An `id` that is given and taken is refused.
    pub fn personal_token(
        &self,
        id: Option<&str>,
        name: &str,
        access: Access,
        lifetime: Lifetime,
    ) -> Result<(String, String)> {
        if !(1..=LONGEST_NAME).contains(&name.trim().chars().count()) {
            return refuse(format!("a token needs a name, of up to {LONGEST_NAME} characters"));
        }
        if lifetime.is_some_and(|lifetime| lifetime.as_secs() == 0) {
            return refuse("that token would have expired already");
        }
        let id = id.and_then(|id| hex::FromHex::from_hex(id).ok()).map_or_else(random::<6>, Ok)?;
        let id = match self.grant_as(
            hex::encode(id),
            name.trim(),
            &GrantHolder::Token(access),
            lifetime,
        ) {
            Err(RegistryError::Database(error))
                if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) =>
            {
                return refuse("that token has been made already, and cannot be shown again");
            }
            id => id?,
        };
        self.issue(&id, SecretKind::Personal, None).map(|token| (id, token))
    }

    /// Those that have not expired, oldest first.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        self.live_grants("ORDER BY rowid", [])
    }

    /// Ends a grant and all its secrets, by its id or by a runner's name, and returns it.
    pub fn revoke(&self, name: &str) -> Result<Option<Grant>> {
        let found =
            self.grant_by_id(name)?.map_or_else(|| self.runner(name), |grant| Ok(Some(grant)))?;
        let Some(grant) = found else { return Ok(None) };
        self.change("DELETE FROM grants WHERE id = ?", [&grant.id])?;
        // Syncs the deletion, so that a power cut cannot bring the grant back.
        self.select("PRAGMA wal_checkpoint(FULL)", [], |_| Ok(()))?;
        Ok(Some(grant))
    }

    pub(crate) fn grant_by_id(&self, id: &str) -> Result<Option<Grant>> {
        Ok(self.live_grants("AND id = ?", [id])?.pop())
    }

    pub(crate) fn runner(&self, name: &str) -> Result<Option<Grant>> {
        Ok(self.live_grants("AND holder ->> 'kind' = 'runner' AND name = ?", [name])?.pop())
    }

    pub(crate) fn runners(&self) -> Result<Vec<Grant>> {
        self.live_grants("AND holder ->> 'kind' = 'runner' ORDER BY name", [])
    }

    fn live_grants(&self, clauses: &str, values: impl Params) -> Result<Vec<Grant>> {
        self.select(&format!("{LIVE} {clauses}"), values, Grant::of)
    }

    /// Returns its id.
    pub(crate) fn grant(
        &self,
        name: &str,
        holder: &GrantHolder,
        lifetime: Lifetime,
    ) -> Result<String> {
        self.grant_as(hex::encode(random::<6>()?), name, holder, lifetime)
    }

    fn grant_as(
        &self,
        id: String,
        name: &str,
        holder: &GrantHolder,
        lifetime: Lifetime,
    ) -> Result<String> {
        self.change("DELETE FROM grants WHERE expires <= unixepoch()", [])?;
        let values = (&id, name, json!(holder).to_string(), now(), expiry(lifetime));
        self.change("INSERT INTO grants VALUES (?, ?, ?, ?, ?)", values).map(|_| id)
    }

    pub(crate) fn renew(&self, id: &str, holder: &GrantHolder, lifetime: Lifetime) -> Result<()> {
        let values = (json!(holder).to_string(), expiry(lifetime), id);
        self.change("UPDATE grants SET holder = ?, expires = ? WHERE id = ?", values).map(drop)
    }

    pub(crate) fn issue(
        &self,
        grant: &str,
        kind: SecretKind,
        lifetime: Lifetime,
    ) -> Result<String> {
        let secret = kind.prefix() + &hex::encode(random::<24>()?);
        self.keep(grant, kind, &secret, lifetime).map(|()| secret)
    }

    pub(crate) fn keep(
        &self,
        grant: &str,
        kind: SecretKind,
        secret: &str,
        lifetime: Lifetime,
    ) -> Result<()> {
        self.change("DELETE FROM secrets WHERE grant_id = ? AND expires <= unixepoch()", [grant])?;
        let values = (Digest::of(secret).0, kind.name(), grant, expiry(lifetime));
        let insert = "INSERT INTO secrets (hash, kind, grant_id, expires) VALUES (?, ?, ?, ?)";
        self.change(insert, values).map(drop)
    }

    /// The grant of a secret that has not expired. One that serves only once has yet to be [spent](Self::spend).
    pub(crate) fn holder_of(&self, kind: SecretKind, secret: &str) -> Result<Option<Grant>> {
        let clause = "AND id = (SELECT grant_id FROM secrets
                                WHERE hash = ? AND kind = ? AND coalesce(secrets.expires > unixepoch(), 1))";
        Ok(self.live_grants(clause, (Digest::of(secret).0, kind.name()))?.pop())
    }

    /// Returns whether this was its first use.
    pub(crate) fn spend(&self, secret: &str) -> Result<bool> {
        let update = "UPDATE secrets SET is_spent = 1 WHERE hash = ? AND NOT is_spent";
        Ok(self.change(update, [Digest::of(secret).0])? == 1)
    }
}

fn refuse<T>(cause: impl Into<String>) -> Result<T> {
    Err(RegistryError::Refused(cause.into()))
}

fn expiry(lifetime: Lifetime) -> Option<i64> {
    let end = lifetime.map(|lifetime| now().saturating_add_unsigned(lifetime.as_secs()));
    // An end that no calendar reaches is none.
    end.filter(|end| jiff::Timestamp::from_second(*end).is_ok())
}
