//! Reading requests and refusing them.

use axum::extract::{FromRequest, Request};
use axum::http::header::{AUTHORIZATION, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use url::form_urlencoded;

use crate::RegistryError;
use crate::limits::read_body;

/// The size limit for a form, and for a client's registration.
pub(crate) const LARGEST_FORM: usize = 64 << 10;

pub(crate) type Result<T, E = ErrorResponse> = std::result::Result<T, E>;

/// The response to a request that is refused or has failed.
pub(crate) struct ErrorResponse(Box<Response>);

/// An internal error, attached to a response so that `origin_guard` logs it.
#[derive(Clone)]
pub(crate) struct InternalError(pub String);

impl ErrorResponse {
    pub(crate) fn new(status: StatusCode, advice: impl Into<String>) -> Self {
        Self::with((status, advice.into() + "\n"))
    }

    pub(crate) fn with(response: impl IntoResponse) -> Self {
        Self(response.into_response().into())
    }

    pub(crate) fn too_many(what: &str) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, format!("{what}; try again later"))
            .and(RETRY_AFTER, "30")
    }

    pub(crate) fn and(self, header: HeaderName, value: &str) -> Self {
        Self::with(([(header, value)], *self.0))
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        *self.0
    }
}

impl From<RegistryError> for ErrorResponse {
    fn from(error: RegistryError) -> Self {
        let mut refused =
            Self::new(StatusCode::INTERNAL_SERVER_ERROR, "The server has failed; its log says why");
        refused.0.extensions_mut().insert(InternalError(error.to_string()));
        refused
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The fields of a query or a form.
#[derive(Default)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    fn parse(encoded: &[u8]) -> Self {
        let fields = form_urlencoded::parse(encoded).into_owned();
        Self(fields.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(crate) fn in_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    /// A field that is given twice counts as missing, since two readers could differ over it.
    pub(crate) fn one(&self, name: &str) -> Option<&str> {
        let mut values = self.all(name);
        values.next().filter(|_| values.next().is_none())
    }

    pub(crate) fn parsed<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.one(name)?.parse().ok()
    }
}

impl<S: Sync> FromRequest<S> for Fields {
    type Rejection = ErrorResponse;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Self::parse(&read_body(request.into_body(), LARGEST_FORM).await?))
    }
}
