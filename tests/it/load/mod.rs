//! Appends through `COPY INTO`.

mod basics;
mod dead_letters;
mod faults;
mod library;
mod refusals;
mod reruns;
mod spooling;
mod staging;
