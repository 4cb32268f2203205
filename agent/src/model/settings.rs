//! The agent's flags.

use std::path::{Component, PathBuf};
use std::time::Duration;

use sandbar_api::keys;
use sandbar_runtime_config::{Overrides, Runtime};

use super::layout::STATE_DIR;

/// How to treat the host.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// Where payloads go on the host. It must allow programs. A change counts once nothing is installed.
    #[arg(long, env = "SANDBAR_INSTALL_DIR", default_value = STATE_DIR, value_parser = own_dir, global = true)]
    pub install_dir: PathBuf,
    /// How long the container runtime may stay silent after a change before the change is rolled back. At the
    /// default, k3s, RKE2 and k0s get five minutes.
    #[arg(long, env = "SANDBAR_GUARD_TIMEOUT", default_value = "1m", value_parser = Settings::parse_duration, global = true)]
    pub guard_timeout: Duration,
    /// The container runtime's socket on the host, if it is not detected.
    #[arg(long, env = "SANDBAR_RUNTIME_SOCKET", value_parser = host_path, global = true)]
    pub runtime_socket: Option<PathBuf>,
    /// The container runtime's systemd unit, if it is not detected.
    #[arg(long, env = "SANDBAR_RUNTIME_UNIT", global = true)]
    pub runtime_unit: Option<String>,
    /// The container runtime's config file on the host, if it is not detected.
    #[arg(long, env = "SANDBAR_RUNTIME_CONFIG", value_parser = host_path, global = true)]
    pub runtime_config: Option<PathBuf>,
    /// The namespace of probe pods.
    #[arg(long, env = "SANDBAR_PROBE_NAMESPACE", default_value = keys::PROBE_NAMESPACE)]
    pub probe_namespace: String,
    /// PEM files with more certificate authorities for downloads.
    #[arg(long, env = "SANDBAR_CA_BUNDLE", value_delimiter = ',')]
    pub ca_bundle: Vec<PathBuf>,
    /// .dockerconfigjson files for image sources, or directories that hold them.
    #[arg(long, env = "SANDBAR_PULL_SECRETS", value_delimiter = ',')]
    pub pull_secrets: Vec<PathBuf>,
    /// The proxy for http downloads. Defaults to HTTP_PROXY.
    #[arg(long, env = "SANDBAR_HTTP_PROXY", hide_env_values = true)]
    pub http_proxy: Option<String>,
    /// The proxy for https downloads. Defaults to HTTPS_PROXY.
    #[arg(long, env = "SANDBAR_HTTPS_PROXY", hide_env_values = true)]
    pub https_proxy: Option<String>,
    /// Domains and address ranges to download from directly. Defaults to NO_PROXY.
    #[arg(long, env = "SANDBAR_NO_PROXY")]
    pub no_proxy: Option<String>,
    /// Room for the largest state file and a config, on a disk that is otherwise full.
    #[arg(skip = 8_u64 << 20)]
    pub reserve_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            install_dir: STATE_DIR.into(),
            guard_timeout: Duration::from_mins(1),
            runtime_socket: None,
            runtime_unit: None,
            runtime_config: None,
            probe_namespace: keys::PROBE_NAMESPACE.to_owned(),
            ca_bundle: Vec::new(),
            pull_secrets: Vec::new(),
            http_proxy: None,
            https_proxy: None,
            no_proxy: None,
            reserve_bytes: 1,
        }
    }
}

impl Settings {
    /// How long `runtime` may take to start.
    pub fn start_timeout(&self, runtime: Option<&Runtime>) -> Duration {
        let is_slow =
            runtime.is_some_and(Runtime::starts_slowly) && self.guard_timeout == Self::default().guard_timeout;
        if is_slow { Duration::from_mins(5) } else { self.guard_timeout }
    }

    pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
        let parsed = text.parse::<kube::core::Duration>().ok().filter(|it| !it.is_negative()).map(Duration::from);
        let sensible = |it: &Duration| (Duration::from_secs(1)..=Duration::from_hours(24)).contains(it);
        parsed.filter(sensible).ok_or("write a time between 1s and 24h, such as 90s or 2m")
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            socket: self.runtime_socket.clone(),
            unit: self.runtime_unit.clone(),
            config: self.runtime_config.clone(),
        }
    }
}

fn host_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text.strip_prefix("unix://").unwrap_or(text));
    let plain = path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
    plain.then(|| path.components().collect()).ok_or("write an absolute path on the node, without `..`")
}

/// The path goes into a unit, templates and shims' configs, so only characters that mean nothing to them pass.
fn own_dir(text: &str) -> Result<PathBuf, &'static str> {
    if !text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return Err("use only letters, digits and the characters / . _ -");
    }
    let path = host_path(text)?;
    if path.components().count() < 3 {
        return Err("name a directory of sandbar's own, such as /opt/sandbar");
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use sandbar_runtime_config::Flavor;

    use super::*;

    #[test]
    fn distributions_get_five_minutes_to_start_unless_a_time_is_set() {
        use Flavor::{Containerd, CriO, K0s, K3s, MicroK8s, Rke2};
        for (flavor, by_default) in [(Containerd, 60), (CriO, 60), (MicroK8s, 60), (K3s, 300), (Rke2, 300), (K0s, 300)]
        {
            let (unit, socket, config) = Default::default();
            let runtime = Runtime { flavor, unit, socket, config, binary: None, drop_in_dir: None };
            // The chart always passes its default, 1m.
            for (given, seconds) in [("1m", by_default), ("90s", 90), ("10m", 600)] {
                let guard_timeout = Settings::parse_duration(given).unwrap();
                let settings = Settings { guard_timeout, ..Settings::default() };
                assert_eq!(settings.start_timeout(Some(&runtime)).as_secs(), seconds, "{flavor} with {given}");
            }
        }
    }

    #[test]
    fn mistaken_flags_are_refused() {
        assert_eq!(own_dir("/opt//sandbar/"), Ok("/opt/sandbar".into()));
        for dir in ["/", "/opt", "opt/sandbar", "/opt/../etc", "/opt/a b", "/opt/%n", "/opt/a\nExecStart=x"] {
            assert!(own_dir(dir).is_err(), "{dir}");
        }
        assert_eq!(host_path("unix:///run/crio.sock"), Ok("/run/crio.sock".into()));
        assert_eq!(Settings::parse_duration("1m30s"), Ok(Duration::from_secs(90)));
        for time in ["", "60", "0s", "-1m", "999h"] {
            assert!(Settings::parse_duration(time).is_err(), "{time}");
        }
    }
}
