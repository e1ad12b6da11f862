//! Hansa's Kubernetes driver.
