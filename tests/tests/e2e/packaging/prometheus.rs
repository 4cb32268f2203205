//! A real Prometheus that scrapes sandbar's pods. The lab has no Prometheus Operator, so this turns the chart's
//! `PodMonitor` into a scrape config.

use std::fs;

use sandbar_tests::{Cluster, NAMESPACE, Object, Process, Value, json, lab_tool, repository, run, try_run, wait_until};

/// The lab's own loopback, in its own network.
const ADDRESS: &str = "127.0.0.1:9090";
const RULES: &str = "manifests/chart/monitoring/rules.yaml";

pub struct Prometheus<'a> {
    cluster: &'a Cluster,
    _process: Process,
}

impl<'a> Prometheus<'a> {
    pub fn start(cluster: &'a Cluster) -> Self {
        // This also fetches it, where the lab has not yet.
        run(lab_tool("prometheus").arg("--version"));
        let config = cluster.directory().join("prometheus.json");
        let settings = json!({
            "global": {"scrape_interval": "3s", "evaluation_interval": "1s"},
            "rule_files": [repository(RULES)],
            "scrape_configs": scrape_configs(cluster),
        });
        fs::write(&config, settings.to_string()).unwrap();
        let flags = [
            format!("--config.file={}", config.display()),
            format!("--storage.tsdb.path={}", cluster.directory().join("prometheus").display()),
            format!("--web.listen-address={ADDRESS}"),
        ];
        let [config, storage, address] = flags.each_ref().map(String::as_str);
        Self { cluster, _process: cluster.spawn("prometheus", &["prometheus", config, storage, address]) }
    }

    /// For a settled pool with two nodes, and one sandbox that is outdated.
    pub fn assert_answers_the_dashboard_and_the_alerts(&self) {
        let map = self.cluster.get("configmap", &format!("{NAMESPACE}/sandbar-dashboard"));
        let dashboard: Value = serde_json::from_str(map.text("/data/sandbar.json")).unwrap();
        let mut figures = vec![
            ("Enabled nodes", "2"),
            ("Changing or waiting", "0"),
            ("Failed or silent", "0"),
            ("Extensions not ready", "0"),
            ("Agents down", "0"),
            ("Leading controllers", "1"),
            ("Verified handlers", "2"),
            ("Outdated sandboxes", "1"),
            ("Sandboxes by release", "1"),
        ];
        for panel in dashboard.items("/panels") {
            let figure = figures.iter().position(|(title, _)| panel["title"] == *title).map(|at| figures.remove(at).1);
            for target in panel.items("/targets") {
                let query = target.text("/expr").replace("$pool", ".*").replace("$__rate_interval", "1m");
                let labels: Vec<_> =
                    target.text("/legendFormat").split(['{', '}', ' ']).filter(|it| !it.is_empty()).collect();
                self.wait_for(&query, |series| {
                    figure.is_none_or(|figure| series["value"][1] == figure)
                        && labels.iter().all(|label| series["metric"][label].is_string())
                });
            }
        }
        assert!(figures.is_empty(), "the dashboard has no {figures:?}");

        // An alert on a misspelt series would be silent for ever, and its unit test would not notice.
        let rules = fs::read_to_string(repository(RULES)).unwrap();
        let expressions = rules.lines().filter_map(|line| line.trim().strip_prefix("expr: "));
        for word in expressions.flat_map(|expression| expression.split(['(', ')', '[', ' '])) {
            if word.starts_with("sandbar_") || word.starts_with("up{") {
                // No write has failed here, so there is no such series.
                self.wait_for(&word.replace(r#"result="error""#, r#"result="ok""#), |_| true);
            }
        }
        self.wait_for("sandbar_container_memory_bytes > 0", |series| series["metric"]["container_name"] == "main");
        self.wait_for(r#"absent(ALERTS{alertname!="SandbarSandboxesOutdated"})"#, |_| true);
    }

    fn wait_for(&self, query: &str, check: impl Fn(&Value) -> bool) {
        wait_until(&format!("Prometheus to answer {query}"), || {
            let (url, form) = (format!("http://{ADDRESS}/api/v1/query"), format!("query={query}"));
            let body =
                try_run(self.cluster.command("curl").args(["-sS", "-m", "10", "--data-urlencode", &form, &url]))?;
            let answer: Value = serde_json::from_str(&body).map_err(|_| body.clone())?;
            let series = answer.items("/data/result");
            if !series.is_empty() && series.iter().all(&check) { Ok(()) } else { Err(body) }
        });
    }
}

fn scrape_configs(cluster: &Cluster) -> Vec<Value> {
    let template = ["template", "manifests/chart", "--show-only=templates/monitoring.yaml"];
    let monitor = run(lab_tool("helm")
        .args(template)
        .arg("--set=monitoring.podMonitor.enabled=true,monitoring.runtimeMetrics=true"));
    let monitor: Value = serde_saphyr::from_str(&monitor).unwrap();
    monitor
        .items("/spec/podMetricsEndpoints")
        .iter()
        .map(|endpoint| scrape_config(cluster, &monitor, endpoint))
        .collect()
}

fn scrape_config(cluster: &Cluster, monitor: &Value, endpoint: &Value) -> Value {
    let path = endpoint["path"].as_str().unwrap_or("/metrics");
    let components = monitor.items("/spec/selector/matchExpressions/0/values").iter().filter_map(Value::as_str);
    let targets = components.flat_map(|component| cluster.sandbar_pods(component)).map(|pod| {
        let port = pod.items("/spec/containers/0/ports").iter().find(|port| port["name"] == endpoint["port"]).unwrap();
        json!({
            "targets": [format!("{}:{}", pod.text("/status/podIP"), port["containerPort"])],
            "labels": {
                "__meta_kubernetes_pod_label_app_kubernetes_io_component": pod.label("app.kubernetes.io/component"),
                "__meta_kubernetes_pod_node_name": pod["spec"]["nodeName"],
            },
        })
    });
    let relabelings = json!(endpoint["relabelings"]).to_string();
    let relabelings = relabelings.replace("sourceLabels", "source_labels").replace("targetLabel", "target_label");
    json!({
        "job_name": path,
        "metrics_path": path,
        "static_configs": targets.collect::<Vec<_>>(),
        "relabel_configs": serde_json::from_str::<Value>(&relabelings).unwrap(),
    })
}
