//! Inputs that come over time: HTTP, watched files and named pipes.

mod following;
mod pipes;
mod posting;
