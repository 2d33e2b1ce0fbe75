//! A session's modes: the three of the permissions, and planning.

use agent_client_protocol_schema::v1::{SessionMode, SessionModeId, SessionModeState};
use probatum_chat::{Switches, describe_mode};
use probatum_core::Mode;
use probatum_rpc::RpcError;
use probatum_runtime::text::name_of;

const PLAN: &str = "plan";
const NAMED: [(Mode, &str); 3] =
    [(Mode::Ask, "Ask"), (Mode::Assisted, "Assisted"), (Mode::Full, "Full")];

pub(crate) fn all(current: SessionModeId) -> SessionModeState {
    let modes = NAMED
        .map(|(mode, name)| SessionMode::new(name_of(mode), name).description(describe_mode(mode)));
    let plan = SessionMode::new(PLAN, "Plan").description("it only reads, until you accept a plan");
    SessionModeState::new(current, modes.into_iter().chain([plan]).collect())
}

/// `is_planning` is what the run has on record.
pub(crate) fn current(switches: &Switches, is_planning: bool) -> SessionModeId {
    match switches.planning().unwrap_or(is_planning) {
        true => PLAN.into(),
        false => name_of(switches.mode()).into(),
    }
}

pub(crate) fn is_planning(id: &SessionModeId) -> bool {
    &*id.0 == PLAN
}

/// Planning leaves the permissions as they are, for the work that follows it.
pub(crate) fn switch_to(id: &SessionModeId, switches: &Switches) -> Result<(), RpcError> {
    match NAMED.iter().find(|(mode, _)| name_of(mode) == *id.0) {
        Some((mode, _)) => switches.set_mode(*mode),
        None if is_planning(id) => {}
        None => return Err(RpcError::invalid_params("the modes are ask, assisted, full and plan")),
    }
    switches.set_planning(is_planning(id));
    Ok(())
}
