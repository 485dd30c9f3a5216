//! `bricksink put` against the local workspace.

mod failures;
mod formats;
mod library;
mod parquet;
mod places;
mod replay_routes;
mod rolling;
mod stored;
mod whole_files;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;
use tokio::process::{Child, ChildStdin};

use crate::support::{Ran, Site, files_under};

const TO: &str = "/Volumes/main/default/staging/out";

fn arguments<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["put", "--json", "--to", TO], more].concat()
}

async fn put(site: &Site, more: &[&str]) -> Ran {
    site.run(&arguments(more)).await
}

/// A put of stdin, which stays open until its end is dropped.
fn stream(site: &Site, more: &[&str]) -> (Child, ChildStdin) {
    let mut child = site.command(&arguments(more)).arg("-").stdin(Stdio::piped()).spawn().unwrap();
    let stdin = child.stdin.take().unwrap();
    (child, stdin)
}

/// The files under [`TO`], by their paths below it.
fn landed(site: &Site) -> BTreeMap<String, PathBuf> {
    let top = site.workspace.volume_path(TO);
    let name = |file: &PathBuf| file.strip_prefix(&top).unwrap().to_str().unwrap().to_owned();
    files_under(&top).into_iter().map(|file| (name(&file), file)).collect()
}

/// The text of a file, gzipped or plain.
fn text(file: &Path) -> String {
    let (bytes, mut text) = (std::fs::read(file).unwrap(), String::new());
    if file.extension().is_none_or(|extension| extension != "gz") {
        return String::from_utf8(bytes).unwrap();
    }
    flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap();
    text
}

fn texts(site: &Site) -> BTreeMap<String, String> {
    landed(site).into_iter().map(|(name, file)| (name, text(&file))).collect()
}

#[track_caller]
fn only_text(site: &Site) -> String {
    let [text] = Vec::from_iter(texts(site).into_values()).try_into().unwrap();
    text
}

fn ids_in(text: &str) -> Vec<i64> {
    text.lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].as_i64().unwrap())
        .collect()
}

/// The sorted ids in each folder.
fn partitions(site: &Site) -> Value {
    let mut folders = BTreeMap::<String, Vec<i64>>::new();
    for (name, text) in texts(site) {
        let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
        folders.entry(folder.to_owned()).or_default().extend(ids_in(&text));
    }
    folders.values_mut().for_each(|ids| ids.sort_unstable());
    serde_json::to_value(folders).unwrap()
}

/// The local files that still hold records.
fn staged(site: &Site, folder: &str) -> Vec<PathBuf> {
    let mut files = files_under(&site.path(folder));
    files.retain(|file| {
        file.iter().any(|part| ["segments", "files", "failed-files"].iter().any(|it| part == *it))
    });
    files
}
