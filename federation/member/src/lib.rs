//! The Hansa region agent.
