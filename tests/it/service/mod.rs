//! `bricksink run`.
