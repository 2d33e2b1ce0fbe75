//! Limits on the size, rate and duration of requests.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use probatum_core::Digest;
use tokio::time::timeout;

use crate::web::{ErrorResponse, Result};

/// For a request's head, for a small body, and for the next request on a connection.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// A larger body gets the time that it would take at this rate on top.
const SLOWEST_BYTES_A_SECOND: u64 = 64 << 10;
const REFRESH_GRACE: Duration = Duration::from_secs(10);
/// Once this many keys are tracked, all new keys share one allowance.
const MOST_TRACKED: usize = 100_000;

pub(crate) struct Limits {
    /// Requests to `/mcp`, by grant. The owner's own token has no limit.
    pub calls: RateLimit<String>,
    /// Token refreshes, by grant. Each one leaves a spent token in the registry.
    pub refreshes: RateLimit<String>,
    /// Requests to the routes that need no sign-in.
    pub anonymous: RateLimit<IpAddr>,
    pub failures: RateLimit<IpAddr>,
    /// When each refresh token of the last moments was first used.
    just_refreshed: Mutex<HashMap<Digest, Instant>>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            calls: RateLimit::new(300, Duration::from_millis(20)),
            refreshes: RateLimit::new(30, Duration::from_secs(60)),
            anonymous: RateLimit::new(60, Duration::from_secs(1)),
            failures: RateLimit::new(10, Duration::from_secs(30)),
            just_refreshed: Mutex::default(),
        }
    }
}

impl Limits {
    /// Spends a refresh token. Returns whether this was its first use, or came within seconds of that.
    pub(crate) fn with_grace<E>(
        &self,
        token: &str,
        spend: impl FnOnce() -> Result<bool, E>,
    ) -> Result<bool, E> {
        let mut recent = self.just_refreshed.lock();
        recent.retain(|_, at| at.elapsed() < REFRESH_GRACE);
        if spend()? {
            recent.insert(Digest::of(token), Instant::now());
        }
        Ok(recent.contains_key(&Digest::of(token)))
    }
}

/// A rate limit for each key: a burst at once, and then one in each interval.
pub(crate) struct RateLimit<K> {
    burst: u32,
    interval: Duration,
    /// When each key will have its whole burst again.
    whole_at: Mutex<HashMap<Option<K>, Instant>>,
}

impl<K: Hash + Eq + Clone> RateLimit<K> {
    fn new(burst: u32, interval: Duration) -> Self {
        Self { burst, interval, whole_at: Mutex::default() }
    }

    pub(crate) fn is_spent(&self, key: &K) -> bool {
        !self.has_room(key.clone(), Duration::ZERO, Instant::now())
    }

    /// Counts one use, and returns whether it was within the limit.
    pub(crate) fn take(&self, key: K) -> bool {
        self.has_room(key, self.interval, Instant::now())
    }

    fn has_room(&self, key: K, cost: Duration, now: Instant) -> bool {
        let (mut all, key) = (self.whole_at.lock(), Some(key));
        if all.len() == all.capacity()
            || all.len() >= MOST_TRACKED && all.get(&None).is_none_or(|at| *at <= now)
        {
            all.retain(|_, whole_at| *whole_at > now);
        }
        let key = if all.len() < MOST_TRACKED || all.contains_key(&key) { key } else { None };
        let whole_at = all.entry(key).or_insert(now);
        let has_room = whole_at.saturating_duration_since(now) <= self.interval * (self.burst - 1);
        if has_room {
            *whole_at = now.max(*whole_at) + cost;
        }
        has_room
    }
}

pub(crate) async fn read_body(body: Body, most: usize) -> Result<Bytes> {
    let too_large = || {
        let advice = format!("A request may have {most} bytes here");
        ErrorResponse::new(StatusCode::PAYLOAD_TOO_LARGE, advice)
    };
    let size = body.size_hint();
    if size.lower() > most as u64 {
        return Err(too_large());
    }
    let seconds = size.upper().unwrap_or(most as u64) / SLOWEST_BYTES_A_SECOND;
    let limit = READ_TIMEOUT + Duration::from_secs(seconds);
    match timeout(limit, Limited::new(body, most).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(ErrorResponse::new(StatusCode::BAD_REQUEST, "The request was cut short")),
        Err(_) => {
            Err(ErrorResponse::new(StatusCode::REQUEST_TIMEOUT, "The request came too slowly"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_gives_its_burst_and_then_one_in_each_interval() {
        let (second, start) = (Duration::from_secs(1), Instant::now());
        let allowance = RateLimit::new(3, second);
        let taken = |key, at| {
            (0..9).filter(|_| allowance.has_room(key, second, start + second * at)).count()
        };
        assert_eq!(
            [taken('a', 0), taken('b', 0), taken('a', 0), taken('a', 2), taken('a', 99)],
            [3, 3, 0, 2, 3]
        );
    }
}
