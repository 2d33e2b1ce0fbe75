//! The HTTP proxy through which one job reaches its hosts, and no others. It lives in the job's supervisor.
//!
//! The job has no other way out, so a program that ignores the proxy reaches nothing.

pub(crate) mod request;
mod upstream;
mod variables;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, PipeWriter, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use probatum_core::Destination;
use rustix::event::{PollFd, PollFlags};

use self::request::{Refusal, Request};
use self::upstream::Upstream;
use super::Restrictions;
use super::loopback::JobNetwork;
use super::own_ports::OwnPorts;
use super::tcp_table;
use crate::hosts::{HOST_LOG, ProxySpec, REACHED, REFUSED};
use crate::system::helper::{is_ready, poll_until};

/// Each connection takes two threads.
const MOST_CONNECTIONS: usize = 512;
/// A job that names ever new hosts must not fill the record.
const MOST_DESTINATIONS: usize = 1000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Serves until it is dropped.
pub(crate) struct Proxy {
    stop: Option<PipeWriter>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

struct Router {
    spec: ProxySpec,
    network: JobNetwork,
    /// Set where the job's loopback is the host's.
    own_ports: Option<OwnPorts>,
    log: Mutex<(File, HashSet<String>)>,
}

impl Proxy {
    /// Adds to `env` what makes programs use it.
    pub(crate) fn start(
        spec: ProxySpec,
        network: &JobNetwork,
        restrictions: Option<&Restrictions>,
        job_dir: &Path,
        env: &mut Vec<(OsString, OsString)>,
    ) -> io::Result<Self> {
        let listener = network.inside(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let own_ports = restrictions.and_then(|it| it.own_ports.clone());
        own_ports.iter().try_for_each(|ports| ports.claim(&listener))?;
        variables::set(env, listener.local_addr()?.port(), &spec.allowed);
        let log = Mutex::new((File::create(job_dir.join(HOST_LOG))?, HashSet::new()));
        let router = Arc::new(Router { spec, network: network.clone(), own_ports, log });
        let (stopped, stop) = io::pipe()?;
        let serve = move || {
            loop {
                let mut fds =
                    [PollFd::new(&listener, PollFlags::IN), PollFd::new(&stopped, PollFlags::IN)];
                poll_until(&mut fds, None)?;
                if is_ready(&fds[1]) {
                    return Ok(());
                }
                if let Some(Ok((client, _))) = is_ready(&fds[0]).then(|| listener.accept())
                    && Arc::strong_count(&router) <= MOST_CONNECTIONS
                {
                    let router = Arc::clone(&router);
                    thread::Builder::new().spawn(move || router.serve(&client)).ok();
                }
            }
        };
        Ok(Self { stop: Some(stop), thread: Some(thread::Builder::new().spawn(serve)?) })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Router {
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        // The run's other jobs can connect too, and under Landlock so can any program of this machine.
        if !tcp_table::is_from_descendant(client)? {
            return Ok(());
        }
        client.set_nodelay(true)?;
        let mut input = BufReader::new(client);
        let routed = Request::read(&mut input).and_then(|it| Ok((self.connect(&it)?, it)));
        let ((server, upstream), request) = match routed {
            Ok(routed) => routed,
            Err(refusal) => return refusal.send(client),
        };
        server.set_nodelay(true)?;
        match &upstream {
            None if request.is_tunnel() => {
                client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?
            }
            upstream => (&server).write_all(&request.head_for(upstream.as_ref()))?,
        }
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || {
                let sent = request.copy_body(&mut input, &server);
                if sent.is_ok() && !request.is_tunnel() {
                    // Whatever follows would be another request, for a host that nobody has judged.
                    io::copy(&mut input, &mut io::sink()).ok();
                }
                let is_half_closed = sent.is_ok() && request.is_tunnel();
                server.shutdown(if is_half_closed { Shutdown::Write } else { Shutdown::Both }).ok();
            })?;
            let copied = io::copy(&mut &server, &mut client);
            client.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both })
        })
    }

    /// Connects to the request's destination, or to the user's own proxy for it.
    fn connect(&self, request: &Request) -> Result<(TcpStream, Option<Upstream>), Refusal> {
        let (destination, allowed) = (&request.destination, &self.spec.allowed);
        if !allowed.iter().any(|host| host.covers(destination)) {
            return self.connect_within_run(destination).map(|server| (server, None)).ok_or_else(
                || {
                    self.record(REFUSED, destination).ok();
                    Refusal::forbidden(format!("{destination} is not among this command's hosts"))
                },
            );
        }
        // The addresses that are judged are the ones that are used, since a second lookup could give others.
        let found = destination.fixed_addresses().map_or_else(|| look_up(destination), Ok);
        let addresses = found.as_deref().unwrap_or_default();
        if let Some(private) = destination.forbidden_address(addresses, allowed) {
            self.record(REFUSED, &Destination::at(private, destination.port)).ok();
            return Err(Refusal::forbidden(format!(
                "{destination} leads to the private address {private}, which is not among this command's hosts"
            )));
        }
        let unreachable =
            |what: &str, error| Refusal::bad_gateway(format!("cannot reach {what}: {error}"));
        let upstream = Upstream::choose(&self.spec.upstream, request, addresses)?;
        let server = match &upstream {
            Some(proxy) => look_up(&proxy.address)
                .and_then(|found| connect_to(&found, proxy.address.port))
                .map_err(|error| unreachable("your own proxy", error)),
            None => found
                .and_then(|found| connect_to(&found, destination.port))
                .map_err(|error| unreachable(&destination.to_string(), error)),
        }?;
        // Not a byte goes to a host that is not on record.
        self.record(REACHED, destination).map_err(|error| unreachable("the record", error))?;
        Ok((server, upstream))
    }

    /// A server of the run's own, for a program that sends even its loopback's requests here.
    fn connect_within_run(&self, destination: &Destination) -> Option<TcpStream> {
        let addresses =
            destination.fixed_addresses().filter(|all| all.iter().all(IpAddr::is_loopback))?;
        match &self.own_ports {
            Some(ports) => connect_to(&addresses, ports.route(destination.port)?).ok(),
            None => self.network.inside(|| connect_to(&addresses, destination.port)).ok(),
        }
    }

    fn record(&self, word: &str, destination: &Destination) -> io::Result<()> {
        let (line, (file, lines)) = (format!("{word} {destination}\n"), &mut *self.log.lock());
        if lines.contains(&line) {
            return Ok(());
        }
        if lines.len() >= MOST_DESTINATIONS {
            return Err(io::Error::other(format!(
                "a command may name {MOST_DESTINATIONS} hosts at most"
            )));
        }
        file.write_all(line.as_bytes())?;
        lines.insert(line);
        Ok(())
    }
}

fn look_up(destination: &Destination) -> io::Result<Vec<IpAddr>> {
    Ok(destination.to_string().to_socket_addrs()?.map(|address| address.ip()).collect())
}

fn connect_to(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for &address in addresses {
        outcome = outcome.or_else(|_| {
            TcpStream::connect_timeout(&SocketAddr::new(address, port), CONNECT_TIMEOUT)
        });
    }
    outcome
}
