//! The web back end's connections, all served by one thread.

mod api;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{self, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use self::api::Api;
use crate::post::Post;

const MAX_CONNECTIONS: usize = 2048;
const MAX_HEAD: usize = 16 << 10;
/// How long a request's head may take to arrive, and then its body.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct BackEnd {
    pub address: SocketAddr,
    listener: TcpListener,
    runtime: Runtime,
    token: String,
}

impl BackEnd {
    pub fn bind(address: &str) -> Result<Self, String> {
        let token = std::env::var("PUSH_TOKEN").unwrap_or_default().trim().to_owned();
        if token.is_empty() || token.contains(char::is_control) {
            return Err("--http needs a secret of one line in the variable PUSH_TOKEN".into());
        }
        let bind = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let address = address.trim().trim_start_matches("http://").trim_end_matches('/');
            let listener = runtime.block_on(TcpListener::bind(address))?;
            io::Result::Ok(Self { address: listener.local_addr()?, listener, runtime, token })
        };
        bind()
            .map_err(|error| format!("cannot listen for HTTP on {address:?}: {error}; give a free host:port"))
    }

    /// Serves until the process ends.
    pub fn start(self, post: Post) {
        let api = Arc::new(Api { token: self.token, post });
        std::thread::spawn(move || self.runtime.block_on(accept(self.listener, api)));
    }
}

/// The open connections, oldest first, each with whether it has shown the token.
#[derive(Default)]
struct Connections(Vec<(JoinHandle<()>, Arc<AtomicBool>)>);

impl Connections {
    /// At the limit the oldest stranger goes, so that strangers cannot keep the back end out.
    fn make_room(&mut self) -> bool {
        if self.0.len() == MAX_CONNECTIONS {
            self.0.retain(|(task, _)| !task.is_finished());
        }
        if self.0.len() == MAX_CONNECTIONS
            && let Some(stranger) = self.0.iter().position(|(_, is_trusted)| !is_trusted.load(Relaxed))
        {
            self.0.remove(stranger).0.abort();
        }
        self.0.len() < MAX_CONNECTIONS
    }
}

async fn accept(listener: TcpListener, api: Arc<Api>) {
    let mut connections = Connections::default();
    loop {
        match listener.accept().await {
            Ok((stream, _)) if connections.make_room() => {
                let is_trusted = Arc::<AtomicBool>::default();
                connections
                    .0
                    .push((tokio::spawn(serve(stream, api.clone(), is_trusted.clone())), is_trusted));
            }
            Ok(_) => log::debug!("the back end has too many connections"),
            // Usually the process is out of files, which trying again at once would not cure.
            Err(error) => {
                log::warn!("cannot accept an HTTP connection: {error}");
                sleep(Duration::from_millis(500)).await;
            }
        }
    }
}

async fn serve(mut stream: TcpStream, api: Arc<Api>, is_trusted: Arc<AtomicBool>) {
    let service = service_fn(|request| {
        is_trusted.fetch_or(api.accepts(&request), Relaxed);
        async { Ok::<_, Infallible>(api.answer(request).await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD).half_close(true);
    if let Err(error) = http.serve_connection(TokioIo::new(&mut stream), service).await {
        log::debug!("an HTTP connection failed: {error}");
    }
    // Closing on unread bytes resets the connection, and a client still sending would miss its refusal.
    let _ = stream.shutdown().await;
    let _ = timeout(PATIENCE, io::copy(&mut stream, &mut io::sink())).await;
}
