//! Reads the configuration of exactly the cluster that was named, and never quotes a credential.

use std::path::Path;

use hansa_model::config::KubernetesConfig;
use kube::Config;
use kube::config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError};

/// The names of the contexts in a kubeconfig, in its order.
pub fn contexts(kubeconfig: &Path) -> Result<Vec<String>, String> {
    Ok(names(&read(kubeconfig)?))
}

/// Blocks on the file system.
pub fn load(source: &KubernetesConfig) -> Result<Config, String> {
    let mut config = match &source.kubeconfig {
        Some(path) => from_file(path, source.context.as_deref())?,
        None if source.in_cluster => Config::incluster().map_err(|error| {
            format!("inCluster is set, but the pod's service account is not there: {error}")
        })?,
        None => return Err("a Kubernetes cluster needs either kubeconfig or inCluster: true".into()),
    };
    // kube would retry for minutes. The agent retries by itself, with what is wanted by then.
    config.default_retry = false;
    // An interactive plugin would wait on the agent's input, and write into its log.
    if let Some(plugin) = &mut config.auth_info.exec {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    Ok(config)
}

fn from_file(path: &Path, context: Option<&str>) -> Result<Config, String> {
    let file = read(path)?;
    let names = names(&file);
    let known =
        if names.is_empty() { "it has no contexts".into() } else { format!("it has {}", names.join(", ")) };
    let context = match context.or(file.current_context.as_deref()).filter(|name| !name.is_empty()) {
        Some(name) if names.iter().any(|known| known == name) => name.to_owned(),
        Some(name) => return Err(format!("kubeconfig {} has no context {name:?}; {known}", path.display())),
        None => {
            return Err(format!(
                "kubeconfig {} has no current context, so name one; {known}",
                path.display()
            ));
        }
    };
    let options = KubeConfigOptions { context: Some(context), ..KubeConfigOptions::default() };
    futures::executor::block_on(Config::from_custom_kubeconfig(file, &options))
        .map_err(|error| explain(path, error))
}

fn read(path: &Path) -> Result<Kubeconfig, String> {
    Kubeconfig::read_from(path).map_err(|error| explain(path, error))
}

fn names(file: &Kubeconfig) -> Vec<String> {
    file.contexts.iter().map(|context| context.name.clone()).collect()
}

fn explain(path: &Path, error: KubeconfigError) -> String {
    let path = path.display();
    match error {
        KubeconfigError::ReadConfig(error, _) => format!("cannot read kubeconfig {path}: {error}"),
        // The parser's own message quotes the lines around the fault, tokens and all.
        KubeconfigError::Parse(error) => {
            let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            format!("kubeconfig {path} is malformed{}", place.unwrap_or_default())
        }
        other => format!("kubeconfig {path}: {other}"),
    }
}
