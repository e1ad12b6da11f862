//! The decisions about processes, each against its rule.

mod program;
mod replicas;
mod slots;
