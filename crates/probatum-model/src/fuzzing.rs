//! The fuzzer's way in.

use probatum_core::{Api, ToolSpec};

use crate::message::AuthorModel;
use crate::wire::{self, PartialReply};
use crate::{Message, Request, history_repair, options};

/// Reads `events`, one a line, as a reply in each format. A turn that results must also go into the next request.
pub fn read_stream(events: &str, tools: &[ToolSpec]) {
    for api in [Api::OpenaiCompletions, Api::OpenaiResponses, Api::Anthropic, Api::Gemini] {
        let (mut decoder, mut show) = (wire::decoder(api), |_: crate::ReplyProgress<'_>| {});
        let mut reply = PartialReply::new(&mut show);
        let read = events.lines().try_for_each(|it| wire::decode(decoder.as_mut(), it, &mut reply));
        let origin = AuthorModel { api, provider: "mock".into(), model: "model".into() };
        if let Ok(mut turn) =
            read.and_then(|()| reply.into_turn(decoder.into_parts(), &origin, tools))
        {
            history_repair::make_ids_unique(&mut turn, &[]);
            let messages = &history_repair::for_model(&[Message::Assistant(turn)], &origin);
            let (params, _) = options::fit(&Default::default(), None, origin);
            wire::encode(&params, Request { system: "", tools, messages, dropped_turns: 0 });
        }
    }
}
