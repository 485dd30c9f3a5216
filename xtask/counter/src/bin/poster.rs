//! Posts a file's lines from many connections, and prints what that took as one line of JSON.
//!
//! Requests are made beforehand and written to bare sockets, so that the server gets the cores.
#![expect(clippy::print_stdout, reason = "the benchmark reads this")]

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

#[derive(Parser)]
struct Args {
    address: SocketAddr,
    file: PathBuf,
    /// Each sends its next request once the last is answered
    #[arg(long)]
    clients: usize,
    /// The records in a request
    #[arg(long)]
    records: usize,
    /// The most requests to send
    #[arg(long)]
    requests: usize,
    /// Give each request an Idempotency-Key
    #[arg(long)]
    keys: bool,
    /// Compress the bodies
    #[arg(long)]
    gzip: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let text = std::fs::read_to_string(&args.file)?;
    let lines: Vec<_> =
        text.split_inclusive('\n').take(args.records.saturating_mul(args.requests)).collect();
    let requests = lines
        .chunks(args.records)
        .enumerate()
        .map(|(number, lines)| request(&args, number, lines.concat()));
    let requests = requests.collect::<Result<Vec<_>>>()?;

    let (next, started) = (AtomicUsize::new(0), Instant::now());
    let times = std::thread::scope(|scope| {
        let take = || requests.get(next.fetch_add(1, Ordering::Relaxed));
        let clients: Vec<_> =
            (0..args.clients).map(|_| scope.spawn(move || post(args.address, take))).collect();
        clients
            .into_iter()
            .map(|client| client.join().map_err(|_| anyhow!("a client crashed"))?)
            .collect::<Result<Vec<_>>>()
    });
    let (seconds, mut times) = (started.elapsed().as_secs_f64(), times?.concat());
    let answered_at = UNIX_EPOCH.elapsed()?.as_secs_f64();
    times.sort_unstable();
    let percentile =
        |percent: usize| times[(times.len() - 1) * percent / 100].as_secs_f64() * 1000.0;
    let bytes: usize = lines.iter().map(|line| line.len()).sum();
    let (rows, median, high) = (lines.len(), percentile(50), percentile(99));
    println!(
        "{}",
        json!({
            "rows": rows,
            "bytes": bytes,
            "seconds": seconds,
            "answered_at": answered_at,
            "median_ms": median,
            "p99_ms": high,
        })
    );
    Ok(())
}

fn request(args: &Args, number: usize, body: String) -> Result<Vec<u8>> {
    let (mut request, mut body) =
        (b"POST / HTTP/1.1\r\nhost: localhost\r\n".to_vec(), body.into_bytes());
    if args.keys {
        write!(request, "idempotency-key: {number}\r\n")?;
    }
    if args.gzip {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        body = encoder.finish()?;
        write!(request, "content-encoding: gzip\r\n")?;
    }
    write!(request, "content-length: {}\r\n\r\n", body.len())?;
    request.append(&mut body);
    Ok(request)
}

/// Gives the time to each answer.
fn post<'a>(address: SocketAddr, take: impl Fn() -> Option<&'a Vec<u8>>) -> Result<Vec<Duration>> {
    let (mut connection, mut answer, mut times) = (None, Vec::new(), Vec::new());
    while let Some(request) = take() {
        let started = Instant::now();
        let mut stream = match connection.take() {
            Some(stream) => stream,
            None => BufReader::new(TcpStream::connect(address)?),
        };
        stream.get_mut().write_all(request)?;
        answer.clear();
        // Every answer ends with its one JSON object.
        stream.read_until(b'}', &mut answer)?;
        let answer = String::from_utf8_lossy(&answer);
        ensure!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        times.push(started.elapsed());
        connection = (!answer.contains("connection: close")).then_some(stream);
    }
    Ok(times)
}
