//! The agent's token file, read at the start and followed from then on, so that a rotation needs no restart.

use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hansa_host::RegionToken;
use hansa_host::tls::{Acceptor, Connector};
use hansa_model::config::{MemberConfig, SYSTEM_CA};
use tokio::time::sleep;

use crate::output::count;
use crate::serve::read_tokens;

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// At least one, and all of the agent's region.
pub fn read(config: &MemberConfig) -> Result<Vec<RegionToken>> {
    let (file, region) = (config.token_file.display(), &config.region);
    let issue = || format!("`hansa region token {region} --out {file}` issues one");
    let lines = read_tokens(&config.token_file)
        .with_context(|| format!("the agent needs its region's token; {}", issue()))?;
    ensure!(!lines.is_empty(), "{file} holds no token; {}", issue());
    let parse = |(line, text): (usize, String)| match text.parse::<RegionToken>() {
        Ok(token) if token.region == *region => Ok(token),
        Ok(token) => {
            bail!("{file}:{line}: the token is for region {:?}, and this agent is in {region}", token.region)
        }
        Err(error) => bail!("{file}:{line}: {error}"),
    };
    lines.into_iter().map(parse).collect()
}

pub fn hub_tls(config: &MemberConfig, tokens: &[RegionToken]) -> Result<Connector> {
    Ok(match config.hub_ca.as_deref() {
        Some(ca) if ca == Path::new(SYSTEM_CA) => Connector::system(),
        Some(ca) => Connector::from_file(ca),
        None => Connector::pinned(tokens.iter().map(|token| token.hub_ca).collect()),
    }?)
}

/// Presents the first token's certificate. `ca.crt` gets the CAs of all, so that a client can trust the next
/// certificate before it is presented.
pub fn api_tls(config: &MemberConfig, tokens: &[RegionToken], names: &[String]) -> Result<Acceptor> {
    let authorities = tokens.iter().map(RegionToken::authority).collect::<Result<Vec<_>, _>>()?;
    let acceptor = authorities.first().context("there is no token")?.issue(names)?.acceptor()?;
    let trusted: String = authorities.iter().map(|authority| authority.certificate_pem()).collect();
    let (draft, file) = (config.data_dir.join("ca.crt.new"), config.data_dir.join("ca.crt"));
    fs::write(&draft, trusted)
        .and_then(|()| fs::rename(&draft, &file))
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(acceptor)
}

/// Calls `adopt` whenever the file holds other tokens than those in use. A fault is logged once, and leaves
/// those in use as they are.
pub async fn follow(
    config: &MemberConfig,
    mut in_use: Vec<RegionToken>,
    adopt: impl Fn(&[RegionToken]) -> Result<()>,
) -> Infallible {
    let (mut last_look, mut logged) = (Ok(in_use.clone()), None);
    loop {
        sleep(LOOK_EVERY).await;
        let look = read(config).map_err(|error| format!("{error:#}"));
        // A file that is being written in place can lack its later lines, so it must read the same twice.
        if look != std::mem::replace(&mut last_look, look.clone()) {
            continue;
        }
        let outcome = look.and_then(|tokens| {
            if tokens != in_use {
                adopt(&tokens).map_err(|error| format!("{error:#}"))?;
                tracing::info!("the token file has changed; now using its {}", count(tokens.len(), "token"));
                in_use = tokens;
            }
            Ok(())
        });
        let fault = outcome.err();
        if let Some(fault) = fault.as_ref().filter(|_| fault != logged) {
            tracing::warn!("keeping the tokens in use: {fault}");
        }
        logged = fault;
    }
}
