//! Seeds that must pass, and planted bugs that must not.

mod planted;
mod seeds;
