//! The HTTP routes of Hansa's hub and agents.
