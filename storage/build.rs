//! Rebuilds the crate when a migration is added, which `sqlx::migrate!` cannot ask for by itself.

fn main() {
    println!("cargo::rerun-if-changed=migrations");
}
