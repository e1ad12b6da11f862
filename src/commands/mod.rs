//! One module a command.

pub mod apply;
pub mod delete;
pub mod demo;
pub mod describe;
pub mod get;
pub mod hello;
pub mod label;
pub mod region;
pub mod taint;
pub mod up;
pub mod wait;

use anyhow::Result;
use hansa_model::selector::Matcher;

use crate::output::{Exit, complain};
use crate::target::Target;

/// Acts on every target even if some fail, and then fails if any did.
async fn each(targets: &[Target], act: impl AsyncFn(&Target) -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    for target in targets {
        match act(target).await {
            Ok(()) => {}
            Err(error) if error.is::<Exit>() => outcome = outcome.and(Err(error)),
            Err(error) => {
                complain(&error);
                outcome = Err(Exit(1).into());
            }
        }
    }
    outcome
}

/// Splits the words of `label` and `taint` into what to change and the changes.
fn split_changes(words: &[String]) -> (&[String], &[String]) {
    let is_change = |word: &String| word.contains(['=', ':']) || word.ends_with('-');
    words.split_at(words.iter().position(is_change).unwrap_or(words.len()))
}

/// Checks a selector on the command line. `{}` selects everything, as it does in a document.
fn parse_selector(text: &str) -> Result<String, String> {
    let text = if text.trim() == "{}" { "" } else { text };
    text.parse::<Matcher>().map(|_| text.into())
}
