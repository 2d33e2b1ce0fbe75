//! Messages of JSON over a WebSocket, with a heartbeat each way.

use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use http::Request;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;
pub use tokio_tungstenite::tungstenite::handshake::derive_accept_key as accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

/// Room for the largest call, and for the largest proof that the console serves.
const LARGEST_MESSAGE: usize = 48 << 20;
const LARGEST_PAYLOAD: usize = LARGEST_MESSAGE - (4 << 20);
const HEARTBEAT: Duration = Duration::from_secs(15);
const LONGEST_SILENCE: Duration = Duration::from_secs(50);

pub struct JsonSocket<S>(WebSocketStream<S>);

/// Whether the other side could read `payload` in any envelope. A message that it cannot read ends the link.
pub fn fits(payload: &impl Serialize) -> bool {
    serde_json::to_vec(&[[[[[[[[payload]]]]]]]]).is_ok_and(|json| {
        json.len() <= LARGEST_PAYLOAD && serde_json::from_slice::<Value>(&json).is_ok()
    })
}

fn config() -> Option<WebSocketConfig> {
    let largest = Some(LARGEST_MESSAGE);
    let config = WebSocketConfig::default().read_buffer_size(8 << 10);
    Some(config.max_message_size(largest).max_frame_size(largest))
}

impl JsonSocket<MaybeTlsStream<TcpStream>> {
    pub(crate) async fn dial(request: Request<()>) -> Result<Self, Error> {
        Ok(Self(tokio_tungstenite::connect_async_with_config(request, config(), true).await?.0))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> JsonSocket<S> {
    /// `stream` has been upgraded already.
    pub async fn accept(stream: S) -> Self {
        Self(WebSocketStream::from_raw_socket(stream, Role::Server, config()).await)
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        send(&mut self.0, message).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        receive(&mut self.0).await
    }

    /// Goes on until `hear` has had enough, or `outbox` is closed and empty, which gives `None`.
    pub async fn converse<In: DeserializeOwned, Out: Serialize, T>(
        self,
        mut outbox: UnboundedReceiver<Out>,
        mut hear: impl FnMut(In) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        // Each side reads while it writes, or two large messages could hold each other up for good.
        let (mut sink, mut stream) = self.0.split();
        let writing = async {
            loop {
                match timeout(HEARTBEAT, outbox.recv()).await {
                    Ok(Some(message)) => send(&mut sink, &message).await?,
                    Ok(None) => return Ok(None),
                    Err(_) => {
                        let ping = Message::Ping(Default::default());
                        sink.send(ping).await.map_err(io::Error::other)?;
                    }
                }
            }
        };
        let reading = async {
            loop {
                if let ControlFlow::Break(ending) = hear(receive(&mut stream).await?) {
                    return Ok(Some(ending));
                }
            }
        };
        tokio::select! {
            ending = writing => ending,
            ending = reading => ending,
        }
    }
}

async fn send(
    sink: &mut (impl Sink<Message, Error = Error> + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    sink.send(Message::text(serde_json::to_string(message)?)).await.map_err(io::Error::other)
}

async fn receive<T: DeserializeOwned>(
    stream: &mut (impl Stream<Item = Result<Message, Error>> + Unpin),
) -> io::Result<T> {
    loop {
        let heard = timeout(LONGEST_SILENCE, stream.next()).await;
        match heard.map_err(|_| io::Error::other("the other side fell silent"))? {
            // An error of serde's could quote the message.
            Some(Ok(Message::Text(json))) => {
                return serde_json::from_str(&json)
                    .map_err(|_| io::Error::other("a message made no sense"));
            }
            None | Some(Ok(Message::Close(_)) | Err(Error::Protocol(_))) => {
                return Err(io::Error::other("the connection was closed"));
            }
            Some(Ok(_)) => {}
            Some(Err(error)) => return Err(io::Error::other(error)),
        }
    }
}
