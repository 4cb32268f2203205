//! Kata's and runsc's own metrics, of all sandboxes on one page.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use sandbar_api::Runtime as Kind;
use sandbar_runtime_config::{Runtime, SHIM_CONFIG_FILE};
use toml_edit::DocumentMut;

use super::sandbox_metrics::{Ours, Running};
use crate::host::{Linux, MetricsSource, Root};
use crate::model::Sandbox;

/// Where Kata's Go shim and its Rust shim keep a sandbox's sockets.
const KATA_DIRS: [&str; 2] = ["/run/vc/sbs", "/run/kata"];
const RUNSC_ROOT: &str = "/run/containerd/runsc";

pub(super) fn gather(root: &Root, system: &Linux, Running { runtime, ours }: &Running, limit: Duration) -> String {
    let known = ours.iter().filter_map(|it| Some((&it.sandbox, source(root, runtime, it)?))).collect::<Vec<_>>();
    let pages = system.read_metrics(&known.iter().map(|(_, source)| source).collect::<Vec<_>>(), limit);
    merge(pages.into_iter().map(|(index, page)| match &known[index] {
        (_, MetricsSource::Command(_)) => ("runsc_", String::new(), page),
        // The labels that kata-monitor adds, so that its dashboards work.
        (Sandbox { id, pod, uid, .. }, MetricsSource::Socket(_)) => {
            let labels =
                [("sandbox_id", id), ("cri_uid", uid), ("cri_name", &pod.name), ("cri_namespace", &pod.namespace)];
            ("kata_", labels.map(|(name, value)| format!("{name}={value:?}")).join(","), page)
        }
    }))
}

fn source(root: &Root, runtime: &Runtime, Ours { sandbox, kind, dir, .. }: &Ours) -> Option<MetricsSource> {
    if *kind != Some(Kind::GVisor) {
        let mut sockets = KATA_DIRS.iter().map(|dir| Path::new(dir).join(&sandbox.id).join("shim-monitor.sock"));
        return sockets.find(|socket| root.exists(socket)).map(MetricsSource::Socket);
    }
    let config: DocumentMut = root.read_text(&dir.join(SHIM_CONFIG_FILE)).ok()??.parse().ok()?;
    let text = |key| config.get(key)?.as_str();
    let namespace = if runtime.is_crio() { "default" } else { "k8s.io" };
    let state = format!("--root={}/{namespace}", text("root").unwrap_or(RUNSC_ROOT));
    Some(MetricsSource::Command([text("binary_name")?, &state, "export-metrics", &sandbox.id].map(Into::into).into()))
}

/// Takes pages in Prometheus's text format, each with the prefix that its names must have and the labels to add.
/// Part of a page is the guest's word, so it cannot speak for another program's metrics.
fn merge(pages: impl Iterator<Item = (&'static str, String, String)>) -> String {
    let mut families = BTreeMap::<String, String>::new();
    for (prefix, labels, page) in pages {
        let mut family = "";
        // A last line with no end was cut off.
        for line in page.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
            if let Some((name, _)) = line.strip_prefix("# TYPE ").and_then(|rest| rest.split_once(' ')) {
                family = name;
                if name.starts_with(prefix) {
                    families.entry(name.to_owned()).or_insert_with(|| format!("{line}\n"));
                }
            } else if let Some(text) = families.get_mut(family).filter(|_| line.starts_with(prefix))
                && let Some(end) = line.find(['{', ' '])
            {
                let _ = match (line.split_at(end), labels.as_str()) {
                    (_, "") => writeln!(text, "{line}"),
                    ((name, rest), _) => match rest.strip_prefix('{') {
                        Some(rest) => writeln!(text, "{name}{{{labels},{rest}"),
                        None => writeln!(text, "{name}{{{labels}}}{rest}"),
                    },
                };
            }
        }
    }
    families.into_values().collect()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::net::UnixListener;

    use sandbar_runtime_config::Flavor;

    use super::*;

    /// Stands in for a shim, which serves HTTP on a socket.
    fn serve(mount: &Path, dir: &str, id: &str, page: &'static str) -> Ours {
        let dir = mount.join(&dir[1..]).join(id);
        std::fs::create_dir_all(&dir).unwrap();
        let listener = UnixListener::bind(dir.join("shim-monitor.sock")).unwrap();
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            let head: Vec<_> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            assert!(head[0].starts_with("GET /metrics "));
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{page}").unwrap();
        });
        let sandbox = Sandbox { id: id.into(), pod: "n/p".into(), uid: "u".into(), ..Sandbox::default() };
        Ours { sandbox, release: String::new(), kind: Some(Kind::Kata), dir }
    }

    #[test]
    fn both_of_katas_shims_are_asked_and_each_family_comes_once() {
        let (mount, tasks) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
        let page = "# HELP kata_a A\n# TYPE kata_a gauge\nkata_a 1\n# TYPE up gauge\nup 0\n# TYPE kata_b gauge\nkata_b{x=\"y\"} 2\nkata_b 3";
        let ours = [("a", KATA_DIRS[0]), ("b", KATA_DIRS[1])].map(|(id, dir)| serve(mount.path(), dir, id, page));
        let runtime = serde_json::json!({"flavor": Flavor::Containerd, "unit": "", "socket": "", "config": ""});
        let running = Running { runtime: serde_json::from_value(runtime).unwrap(), ours: ours.into() };
        let system = Linux::new(mount.path(), tasks.handle().clone());
        let merged = gather(&Root::new(mount.path()), &system, &running, Duration::from_mins(1));
        let shape = merged.replace(",cri_uid=\"u\",cri_name=\"p\",cri_namespace=\"n\"", "").replace("\"b\"", "\"a\"");
        let (a, b) = ("kata_a{sandbox_id=\"a\"} 1\n", "kata_b{sandbox_id=\"a\",x=\"y\"} 2\n");
        assert_eq!(shape, format!("# TYPE kata_a gauge\n{a}{a}# TYPE kata_b gauge\n{b}{b}"));
    }
}
