//! Inputs that can be read again from a position.
