//! Records that are JSON objects.

use super::rows::Rows;
use crate::RejectCode;
use crate::json::Cursor;
use crate::reject::Fault;
use crate::split::Splitter;

/// Reads a whole block. A good record shows by itself where it ends, so only a bad one is cut
/// out with the splitter and read again alone.
pub(super) fn read_block(rows: &mut Rows, text: &str, splitter: Splitter) {
    let bytes = text.as_bytes();
    let mut start = splitter.start(bytes, 0, true);
    while start < bytes.len() {
        let end = read_in_place(rows, text, start, splitter).unwrap_or_else(|| {
            let end = splitter.end(bytes, start, true).unwrap_or(bytes.len());
            rows.read_again(&mut |rows| read_record(rows, &text[start..end]));
            end
        });
        start = splitter.start(bytes, end, true);
    }
}

#[inline(always)]
fn read_in_place(rows: &mut Rows, text: &str, start: usize, splitter: Splitter) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut cursor = Cursor::new(text, start);
    if cursor.peek() != b'{' {
        return None;
    }
    let Rows { fields, columns, context, len, .. } = rows;
    let is_wanted = fields.read_object(&mut cursor, columns, *len, context).ok()?;
    let mut end = cursor.position();
    if matches!(splitter, Splitter::Lines) {
        end += bytes[end..].iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
        let ends_line = matches!(bytes.get(end), None | Some(b'\n' | b'\r'));
        let spans_lines = cursor.has_passed_space()
            && memchr::memchr2(b'\n', b'\r', &bytes[start..end]).is_some();
        if !ends_line || spans_lines {
            return None;
        }
    }
    rows.check_size(end - start).ok()?;
    rows.accept(is_wanted, Vec::<&str>::new).ok()?;
    Some(end)
}

/// Reads a record that is all of `text`.
pub(super) fn read_record(rows: &mut Rows, text: &str) -> Result<(), Fault> {
    rows.check_size(text.len())?;
    // Joining files leaves their byte order marks in the middle.
    let start = Cursor::new(text.trim_start_matches('\u{feff}'), 0);
    // Broken JSON is the fault to name, whatever else is wrong before it.
    let mut cursor = start;
    cursor.skip()?;
    cursor.end()?;

    cursor = start;
    let given = match cursor.peek() {
        b'{' => {
            let Rows { fields, columns, context, len, .. } = rows;
            let is_wanted = fields.read_object(&mut cursor, columns, *len, context)?;
            return rows.accept(is_wanted, || start.keys());
        }
        b'[' => "a list",
        b'"' => "a string",
        b'n' => "null",
        b't' | b'f' => "a boolean",
        _ => "a number",
    };
    Err(Fault::new(RejectCode::NotAnObject, format_args!("the record is {given}, not an object")))
}
