//! Servers on loopback for the tests of clients. They panic rather than return errors.

mod authority;
mod proxy;
mod script;
mod server;

pub use self::authority::Authority;
pub use self::proxy::Proxy;
pub use self::script::{Received, Reply};
pub use self::server::ScriptedServer;

async fn listen() -> (tokio::net::TcpListener, u16) {
    let listener =
        tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a free loopback port");
    let port = listener.local_addr().expect("a bound address").port();
    (listener, port)
}
