//! The OAuth clients that have registered themselves. That grants them nothing.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Registry, Result, json_in};
use crate::secret::random;

/// Anyone can register, so the oldest clients without a grant are deleted beyond this number.
const MOST_UNGRANTED: u32 = 1000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Client {
    pub client_name: Option<String>,
    pub redirect_uris: Vec<String>,
}

impl Registry {
    /// Returns its id.
    pub(crate) fn register(&self, client: &Client) -> Result<String> {
        let id = hex::encode(random::<16>()?);
        self.change("INSERT INTO clients VALUES (?, ?)", (&id, json!(client).to_string()))?;
        self.change(
            "DELETE FROM clients WHERE rowid <= (SELECT max(rowid) FROM clients) - ?
             AND id NOT IN (SELECT holder ->> 'client_id' FROM grants WHERE holder ->> 'kind' = 'client')",
            [MOST_UNGRANTED],
        )?;
        Ok(id)
    }

    pub(crate) fn client(&self, id: &str) -> Result<Option<Client>> {
        let query = "SELECT metadata FROM clients WHERE id = ?";
        Ok(self.select(query, [id], |row| json_in(row, 0))?.pop())
    }
}
