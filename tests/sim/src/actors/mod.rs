//! Those who act on the federation, side by side, each from dice of its own.

pub mod editor;
pub mod nemesis;
pub mod observer;
pub mod operator;
