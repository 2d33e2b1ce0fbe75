//! Passes connections on to a server, and breaks them on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use parking_lot::Mutex;

/// A heartbeat is shorter.
const SHORTEST_MESSAGE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    ToServer,
    FromServer,
}

/// What becomes of the next message that goes one way.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fate {
    /// Along with all that follows it on its connection.
    Lost,
    Delivered,
}

#[derive(Default)]
struct State {
    target: String,
    open: Vec<TcpStream>,
    trap: Option<(Way, Fate, Sender<()>)>,
}

pub(super) struct Relay {
    pub origin: String,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = Arc::downgrade(&relay.state);
        thread::spawn(move || {
            for (near, state) in
                listener.incoming().flatten().map_while(|near| Some((near, state.upgrade()?)))
            {
                let Ok(far) = TcpStream::connect(state.lock().target.clone()) else { continue };
                for (from, to, way) in
                    [(&near, &far, Way::ToServer), (&far, &near, Way::FromServer)]
                {
                    let [from, to, kept] = [from, to, to].map(|stream| stream.try_clone().unwrap());
                    state.lock().open.push(kept);
                    let state = Arc::clone(&state);
                    thread::spawn(move || pass(from, to, way, &state));
                }
            }
        });
        relay
    }

    pub(super) fn lead_to(&self, address: &str) {
        self.state.lock().target = address.to_owned();
    }

    pub(super) fn cut(&self) {
        self.state.lock().open.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// Says when the message has met its fate.
    pub(super) fn trap(&self, way: Way, fate: Fate) -> Receiver<()> {
        let (spring, sprung) = mpsc::channel();
        self.state.lock().trap = Some((way, fate, spring));
        sprung
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, way: Way, state: &Mutex<State>) {
    let (mut buffer, mut is_lost) = (vec![0; 64 << 10], false);
    to.set_nodelay(true).ok();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let trap =
            state.lock().trap.take_if(|(wanted, ..)| *wanted == way && count >= SHORTEST_MESSAGE);
        is_lost |= matches!(trap, Some((_, Fate::Lost, _)));
        if !is_lost {
            to.write_all(&buffer[..count]).ok();
        }
        trap.map(|(.., spring)| spring.send(()));
    }
    to.shutdown(Shutdown::Both).ok();
}
