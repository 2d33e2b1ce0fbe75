//! Joins the tool-call deltas of chat completions, whose `index` and `id` may be missing, constant or reused.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{PartialReply, json_text, pick, string};
use crate::message::{TurnPart, TurnPartContent};

#[derive(Default)]
pub(super) struct CallAssembler(Vec<PartialCall>);

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    native: Map<String, Value>,
    /// It began by repeating a finished call's name and id, so it is a call only if arguments follow.
    may_be_echo: bool,
}

impl CallAssembler {
    pub(super) fn push(&mut self, delta: &Value, reply: &mut PartialReply<'_>) {
        let (index, id, name) =
            (delta["index"].as_u64(), string(&delta["id"]), string(&delta["function"]["name"]));
        let in_slot = |call: &PartialCall| index.is_none() || call.index == index;
        let latest =
            (self.0.iter().rposition(|call| in_slot(call) && !id.is_empty() && call.id == id))
                .or_else(|| self.0.iter().rposition(in_slot));
        let position = match latest.map(|position| (position, &self.0[position])) {
            Some((position, call)) if name.is_empty() || call.name.is_empty() => position,
            Some((position, call)) if call.name == name && (id.is_empty() || call.id == id) => {
                let may_be_echo = call.is_finished();
                if may_be_echo { self.begin(index, true, reply) } else { position }
            }
            _ => self.begin(index, false, reply),
        };

        let call = &mut self.0[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                reply.count_hidden(value);
                field.push_str(value);
            }
        }
        let arguments = json_text(&delta["function"]["arguments"]);
        reply.count_hidden(&arguments);
        call.arguments += &arguments;
        // Gemini's compatible endpoint puts its thought signature here.
        call.native.extend(pick(delta, &["extra_content"]));
    }

    fn begin(
        &mut self,
        index: Option<u64>,
        may_be_echo: bool,
        reply: &mut PartialReply<'_>,
    ) -> usize {
        reply.begin_part();
        self.0.push(PartialCall { index, may_be_echo, ..PartialCall::default() });
        self.0.len() - 1
    }

    pub(super) fn into_parts(self) -> impl Iterator<Item = TurnPart> {
        let is_real = |call: &PartialCall| {
            !call.arguments.is_empty() || !(call.may_be_echo || call.name.is_empty())
        };
        (self.0.into_iter().filter(is_real)).map(|call| TurnPart {
            content: TurnPartContent::call(&call.id, &call.name, call.arguments),
            native: call.native,
        })
    }
}

impl PartialCall {
    fn is_finished(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }
}
