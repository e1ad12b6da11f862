//! Decisions about Kubernetes objects, made on their JSON.
