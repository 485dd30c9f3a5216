//! Frames the elements of JSON arrays, and JSON values that simply follow each other. Only the
//! grammar shows where these end, so a syntax error ends the input.

use serde::{Deserialize, Serialize};

use super::{Cut, Obstacle};
use crate::json::{Syntax, skip_space, skip_value};

/// What was passed last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ArrayState {
    Outside,
    Opening,
    Element,
    Comma,
}

/// Leaves `state` as it is at the end of the cut.
pub(super) fn cut(
    state: &mut ArrayState,
    bytes: &[u8],
    at_end: bool,
    max_records: usize,
    max_bytes: usize,
) -> Cut {
    use ArrayState::{Comma, Element, Opening, Outside};

    let mut cut = Cut::default();
    let (mut at, mut last) = (0, *state);
    while cut.records < max_records {
        at = skip_space(bytes, at);
        match (last, bytes.get(at)) {
            (Outside, None) => break,
            (_, None) if !at_end => break,
            (Outside, Some(b',')) => at += 1,
            (Element, Some(b',')) => (at, last) = (at + 1, Comma),
            // Brackets stay out of blocks.
            (Outside, Some(b'[')) | (Opening | Element, Some(b']')) => {
                if cut.records > 0 {
                    break;
                }
                (at, last) = (at + 1, if last == Outside { Opening } else { Outside });
                (cut.skipped, *state) = (at, last);
            }
            (Element, _) => {
                cut.obstacle = Some(Obstacle::Syntax(Syntax::after_element(at)));
                break;
            }
            (Outside | Opening | Comma, _) => match value_end(bytes, at, at_end, max_bytes) {
                Ok(Some(end)) => {
                    cut.unterminated = end == bytes.len() && bytes[end - 1].is_ascii_digit();
                    (at, last) = (end, if last == Outside { Outside } else { Element });
                    (cut.end, *state) = (at, last);
                    cut.records += 1;
                }
                waiting_or_broken => {
                    cut.obstacle = waiting_or_broken.err();
                    break;
                }
            },
        }
    }
    if cut.records == 0 {
        (cut.skipped, cut.end, *state) = (at, at, last);
    }
    cut
}

fn value_end(
    bytes: &[u8],
    start: usize,
    at_end: bool,
    max_bytes: usize,
) -> Result<Option<usize>, Obstacle> {
    let visible = &bytes[..bytes.len().min(start.saturating_add(max_bytes).saturating_add(1))];
    let outcome = skip_value(visible, start);
    let reached = outcome.unwrap_or_else(|syntax| syntax.at);
    let may_go_on = !at_end && reached == bytes.len();
    match outcome {
        _ if reached - start > max_bytes => Err(Obstacle::TooLarge { start }),
        Ok(end) => Ok((!may_go_on || !bytes[end - 1].is_ascii_digit()).then_some(end)),
        Err(_) if may_go_on => Ok(None),
        Err(syntax) => Err(Obstacle::Syntax(syntax)),
    }
}
