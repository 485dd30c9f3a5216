use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::process::Child;
use tokio::time::sleep;

use crate::support::{Site, TABLE, id_lines, signal, until};

/// Starts a service with more keys for its source and its sink, and gives its URL.
async fn start(site: &Site, source: &str, sink: &str) -> (Child, String) {
    let config = format!(
        "[sources.in]\ntype = 'http'\nlisten = '127.0.0.1:0'\n{source}\n\
         [sinks.out]\ntype = 'table'\ntable = '{TABLE}'\nflush_interval = '20ms'\n{sink}\n\
         [pipelines.main]\nsource = 'in'\nsink = 'out'\n"
    );
    site.write("pipelines.toml", config);
    let mut command = site.command(&["run", "pipelines.toml"]);
    let mut child = command.stderr(File::create(site.path("log")).unwrap()).spawn().unwrap();
    let url = || Some(log(site).split_once("listening on ")?.1.split_once(' ')?.0.to_owned());
    until(async || {
        assert!(child.try_wait().unwrap().is_none(), "{}", log(site));
        url().is_some()
    })
    .await;
    (child, url().unwrap())
}

fn log(site: &Site) -> String {
    std::fs::read_to_string(site.path("log")).unwrap()
}

async fn stop(site: &Site, mut service: Child) {
    signal(&service, "TERM").await;
    assert!(
        service.wait().await.unwrap().code().is_some_and(|code| code == 0 || code == 3),
        "{}",
        log(site)
    );
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// Half of the clients send keys. All send each request again until it succeeds.
#[tokio::test(flavor = "multi_thread")]
async fn kills_under_load_lose_nothing_and_double_nothing_that_had_a_key() {
    const PER_CLIENT: i64 = 1 << 32;
    let seed = std::env::var("BRICKSINK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (site, client) = (Site::with_table("id BIGINT").await, client());
    let (url, answers, is_over) = (RefCell::new(None::<String>), Cell::new(0), Cell::new(false));

    let post = async |number: i64| {
        let (mut random, first) =
            (fastrand::Rng::with_seed(seed + number as u64), number * PER_CLIENT);
        let mut next = first;
        while !is_over.get() {
            // The largest are delivered in parts.
            let ids = next..next + random.choice([1, 1, 1, 1, 1, 7, 7, 1100]).unwrap();
            loop {
                let Some(url) = url.borrow().clone() else {
                    sleep(Duration::from_millis(5)).await;
                    continue;
                };
                let request = client.post(url).body(id_lines(ids.clone()));
                let request =
                    if number % 2 == 0 { request.header("Idempotency-Key", next) } else { request };
                let status = request.send().await.map(|response| response.status().as_u16());
                assert!(matches!(status, Ok(200 | 503) | Err(_)), "{status:?}");
                // An answer that is lost on its way leaves the key to be known after the next kill.
                if status.is_ok_and(|status| status == 200)
                    && (number % 2 == 1 || random.u8(0..4) > 0)
                {
                    break;
                }
                sleep(Duration::from_millis(random.u64(1..100))).await;
            }
            answers.set(answers.get() + 1);
            next = ids.end;
            sleep(Duration::from_millis(random.u64(0..10))).await;
        }
        first..next
    };
    let kill = async {
        let mut random = fastrand::Rng::with_seed(seed);
        for kills_left in (0..=8).rev() {
            let (mut service, address) = start(&site, "", "batch_size = 100").await;
            url.replace(Some(address));
            let due = answers.get() + random.u32(5..80);
            until(async || answers.get() >= due).await;
            if kills_left == 0 {
                is_over.set(true);
                return service;
            }
            sleep(Duration::from_millis(random.u64(0..200))).await;
            signal(&service, "KILL").await;
            // Another test may get the port next.
            url.replace(None);
            service.wait().await.unwrap();
        }
        unreachable!()
    };
    let both = async { tokio::join!(join_all((0..8).map(&post)), kill) };
    let (sent, service) = tokio::time::timeout(Duration::from_secs(240), both).await.unwrap();
    stop(&site, service).await;

    let mut times = BTreeMap::<i64, u32>::new();
    site.ids().await.into_iter().for_each(|id| *times.entry(id).or_default() += 1);
    assert!(times.keys().copied().eq(sent.into_iter().flatten()), "seed {seed}: the ids differ");
    let doubled = times.iter().find(|(id, times)| *id / PER_CLIENT % 2 == 0 && **times > 1);
    assert_eq!(doubled, None, "seed {seed}");
}

#[tokio::test]
async fn a_key_is_known_after_delivery_and_a_kill_and_bad_records_cost_only_themselves() {
    let site = Site::with_table("id BIGINT").await;
    site.write("token", "s3cret\n");
    for is_repeat in [false, true] {
        let (mut service, url) = start(&site, "token_file = 'token'", "").await;
        let post = || {
            client()
                .post(&url)
                .header("Idempotency-Key", "a")
                .body(r#"[{"id":1},{"id":"x"},{"id":3}]"#)
        };
        assert_eq!(post().send().await.unwrap().status(), 401);
        let answer: serde_json::Value =
            post().bearer_auth("s3cret").send().await.unwrap().json().await.unwrap();
        assert_eq!(answer, json!({"accepted": 3, "repeat": is_repeat}));
        until(async || site.letters().await.len() == 1).await;
        assert!(!log(&site).contains("s3cret"));
        if is_repeat { stop(&site, service).await } else { service.kill().await.unwrap() }
    }
    assert_eq!(site.ids().await, [1, 3]);
    let letters = site.letters().await;
    assert_eq!(
        (&letters[0]["source"], &letters[0]["record"]),
        (&json!("http"), &json!(r#"{"id":"x"}"#))
    );
}

#[tokio::test]
async fn a_full_spool_turns_clients_away_until_delivery_has_made_room() {
    let site = Site::with_table("id BIGINT").await;
    site.faults(json!([{"on": "statement", "matching": "COPY", "do": "hold_before_commit"}]));
    let (mut service, url) = start(&site, "", "spool_cap = '1KiB'").await;
    let post = async |url: &str, ids| {
        client().post(url).body(id_lines(ids)).send().await.unwrap().status()
    };
    assert_eq!(post(&url, 0..200).await, 200);
    site.workspace.wait_until_held().await;
    assert_eq!(post(&url, 200..400).await, 503);
    service.kill().await.unwrap();

    site.faults(json!([]));
    let (service, url) = start(&site, "", "spool_cap = '1KiB'").await;
    until(async || post(&url, 200..400).await == 200).await;
    stop(&site, service).await;
    assert_eq!(site.ids().await, Vec::from_iter(0..400));
}
