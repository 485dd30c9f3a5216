//! What the command writes to stdout.

use std::io::{self, Write};

use bricksink_local::Answer;

pub(crate) fn environment(variables: Vec<(String, String)>, json: bool) -> io::Result<()> {
    if json {
        return lines([variables.into_iter().collect::<serde_json::Value>().to_string()]);
    }
    lines(variables.iter().map(|(name, value)| format!("export {name}={value}")))
}

pub(crate) fn answer(answer: &Answer, json: bool) -> io::Result<()> {
    if json || answer.columns().is_empty() {
        return lines(answer.json_lines());
    }
    let plain = |cell: &String| match cell.as_str() {
        "null" => "NULL".to_owned(),
        json => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
    };
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::ASCII_FULL_CONDENSED).set_header(answer.columns());
    table.add_rows(answer.rows().iter().map(|row| row.iter().map(plain)));
    lines([table.to_string()])
}

/// A reader that stops early, such as `head`, has what it wanted.
fn lines(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match lines.into_iter().try_for_each(|line| writeln!(out, "{line}")).and_then(|()| out.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
